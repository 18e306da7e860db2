"""Files of the microPET and Inveon scanners. Which way their axes point is not settled, so no sides are marked."""
