"""Problems with discrete choices: records with blank labels, and ``max >= c``."""
