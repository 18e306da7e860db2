"""The bootstrap methods: counts in, replicate counts out."""
