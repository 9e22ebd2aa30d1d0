"""Small programs that play a client or a server inside the lab."""
