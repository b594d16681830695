"""A call that waits for a person, and the answers that the person can give."""

from .answers import Answer, Question, is_unsigned_answer, read_answer
from .request import ApprovalRequest, with_ticket

__all__ = ["Answer", "ApprovalRequest", "Question", "is_unsigned_answer", "read_answer", "with_ticket"]
