"""The recommendation algorithms, as functions of arrays and a random generator. No Django."""
