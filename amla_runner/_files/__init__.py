"""The sandbox's files, which the host keeps."""

from .access import FileChange, Files
from .mount import Folder, HostFolder
from .tree import Change, Dir, File, Link, Node, Tree

__all__ = ["Change", "Dir", "File", "FileChange", "Files", "Folder", "HostFolder", "Link", "Node", "Tree"]
