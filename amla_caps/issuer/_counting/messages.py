"""The bodies of the ledger's requests and answers. No request has a field for a row, a limit or a period."""

from __future__ import annotations

from typing import Annotated

from pydantic import BaseModel, Field

from ..._api.issuer_protocol import AMOUNT
from ..._decide.call import MAX_APPROVALS
from ..._wire.link import MAX_LINKS
from .._models import WHOLE, Audience, Key, Moment, Request, Token

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Id = Annotated[str, Field(pattern="^[0-9a-f]{32}$", description="Random, and the same in each try of one request.")]
Sum = Annotated[str, Field(pattern=f"^{AMOUNT}$", description="A decimal number.")]
Method = Annotated[str, Field(max_length=1024)]
LinkNumber = Annotated[int, Field(ge=0, lt=MAX_LINKS, description="A link's index. The first is 0."), WHOLE]


class LedgerRequest(Request):
    token: Token
    audience: Audience | None = Field(None, description="That of the verifier which asks.")
    holder: Key | None = Field(None, description="From a holder: its key, which signed this request.")
    signed_at: Moment | None = Field(None, description="From a holder: Unix seconds, within 60 of the issuer's clock.")
    nonce: str | None = Field(None, pattern="^[A-Za-z0-9_-]{16,64}$", description="From a holder: new for each try.")
    proof: str | None = Field(None, max_length=4096, description="From a tool server: the holder's proof of its call.")


class ClaimedApproval(Request):
    signer: Hash = Field(description="The approver's key.")
    digest: Hash = Field(description="The SHA-256 of what the approver signed.")
    expires_at: Moment


class ChargeRequest(LedgerRequest):
    id: Id
    method: Method
    rules: list[Annotated[int, Field(ge=0, le=1 << 20), WHOLE]] = Field(
        description="The capabilities that hold and the restrictions that are in play."
    )
    sums: dict[str, Sum] = Field(default_factory=dict, description="The sum at each path that those rules add up.")
    by: dict[str, Hash] = Field(default_factory=dict, description="The hash of the value at each path of a `by`.")
    approvals: list[ClaimedApproval] = Field(default_factory=list, max_length=MAX_APPROVALS)
    run_call: Hash | None = Field(None, description="The name of a journalled call, which is counted once.")
    from_link: Annotated[int, Field(ge=0, le=MAX_LINKS), WHOLE] | None = Field(
        None, description="For a journalled call that was made earlier: the first link that must still count it."
    )
    dry_run: bool = False


class SpendProofRequest(LedgerRequest):
    id: Id


class SourceValues(Request):
    link: LinkNumber
    source: str = Field(max_length=256)
    values: list[Hash] = Field(min_length=1)


class LookUpRequest(LedgerRequest):
    sources: list[SourceValues]


class ReportRequest(LookUpRequest):
    method: Method


class RaiseRequest(LedgerRequest):
    label: str = Field(max_length=256)


class TakeOverRequest(LedgerRequest):
    totals: list[Sum] = Field(description="One for each budget of the last link that has no `by`.")


class Charged(BaseModel):
    now: Moment = Field(description="The issuer's clock, which chose the periods.")
    quota: int
    paid: list[int] | None = Field(description="For each demand, the index of its payment. Null if it is denied.")
    totals: dict[str, Sum] = Field(description="If it is denied: what the bill's rows hold, by their keys in hex.")


class ProofSpent(BaseModel):
    fresh: bool = Field(description="False if the proof had been spent before.")


class Reported(BaseModel):
    full: list[LinkNumber] = Field(description="The links whose sources take no more values from this chain.")


class LookedUp(Reported):
    held: list[bool] = Field(description="For each value, in order.")


class Done(BaseModel):
    pass


class Reading(BaseModel):
    now: Moment
    spent: list[Sum] = Field(description="For each budget that has no `by`, in the order of the links and rules.")
    labels: list[str] = Field(description="Those that are raised.")
