"""Signal processing that has nothing to do with echo: spectra, delay lines, resampling and queues."""
