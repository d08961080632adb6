"""Linear algebra for designs whose terms are mostly levels: no n × n array is formed."""
