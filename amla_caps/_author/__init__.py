"""Writing policies and links. A fault here can make a wrong token, but never a wrong decision."""
