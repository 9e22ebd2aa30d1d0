"""The place of the site's memory. So far, all that is remembered is in the sensor's windows."""
