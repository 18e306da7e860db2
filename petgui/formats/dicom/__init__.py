"""DICOM images, and the raw data that scanners wrap in DICOM."""
