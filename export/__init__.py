"""Networks in torch, their training and their export. Not part of the installed package."""
