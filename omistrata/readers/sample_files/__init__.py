"""Files of one sample each, alone or in a folder."""
