"""The bodies of requests and answers. The OpenAPI description is made from these."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from .._wire.cbor import MAX_INTEGER, MAX_TIME
from ._policy import NAME

NAME_PATTERN = f"^{NAME}$"
LINK_ID_PATTERN = "^[0-9a-f]{64}$"


def _whole(value: object) -> object:
    """In JSON Schema 60.0 is an integer, and some languages write no other kind."""
    return int(value) if type(value) is float and value.is_integer() else value


WHOLE = BeforeValidator(_whole)
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
LinkId = Annotated[str, Field(pattern=LINK_ID_PATTERN, description="A link's id.")]
Key = Annotated[str, Field(pattern="^ed25519:[A-Za-z0-9_-]{43}$", description="An Ed25519 public key.")]
Token = Annotated[str, Field(description="A chain as text.")]
Moment = Annotated[int, Field(ge=0, le=MAX_TIME, description="Unix seconds."), WHOLE]
Audience = Annotated[str, Field(min_length=1, max_length=256)]
Amount = Annotated[int | str, Field(description="A whole number, or decimal text, which keeps a fraction exact.")]


class Request(BaseModel):
    # A misspelt key would otherwise ask for more than was meant.
    model_config = ConfigDict(strict=True, extra="forbid")


class SignedRequest(Request):
    holder: Key = Field(description="The key that signed this request.")
    signed_at: Moment = Field(description="Unix seconds, within 60 of the issuer's clock.")


class IssueRequest(SignedRequest):
    nonce: str = Field(pattern="^[A-Za-z0-9_-]{16,64}$", description="Random, and new for each request.")
    role: Name | None = Field(None, description="May be left out by a client that has one role.")
    allow: Annotated[list[dict[str, Any] | str], Field(max_length=256)] | None = Field(
        None,
        description="Asks for less than the role. Each item is an entry of a policy file's `allow` list, or the "
        "base64url of a capability in the token's CBOR form.",
    )
    policy: dict[str, Any] | str | None = Field(
        None,
        description="In place of `allow`, for denies, asks and the like: a whole policy as its file would hold it, or "
        "the base64url of a CBOR map with the fields 4 and 11 to 15 of a link.",
    )
    given: dict[str, list[str | int | float]] | None = Field(
        None, description='The values of each source that the role declares as "given". They go into the token.'
    )
    ttl: Annotated[int, Field(ge=2, le=MAX_TIME), WHOLE] | None = Field(None, description="Seconds, cut to the role's.")
    max_depth: Annotated[int, Field(ge=0, le=MAX_INTEGER), WHOLE] | None = Field(
        None, description="How many links the holder may add, cut to the role's."
    )
    audience: Audience | None = Field(None, description="Must be the role's, if the role states one.")
    renews: LinkId | None = Field(None, description="The last link of an earlier chain of this client and holder.")


class RevokeRequest(SignedRequest):
    token: Token
    link_id: LinkId | None = Field(None, description="The link to revoke, by default the chain's last.")


class InspectRequest(Request):
    token: Token


class CheckRequest(InspectRequest):
    method: str = Field(max_length=1024)
    params: dict[str, Any] = Field(default_factory=dict)


class Issuance(BaseModel):
    token: Token
    link_ids: list[LinkId]
    role: Name
    issued_at: Moment
    expires_at: Moment


class LinkSummary(BaseModel):
    id: LinkId
    holder: Key
    expires_at: Moment
    capabilities: list[str] = Field(description="Each in plain words.")
    revoked: bool


class BudgetSummary(BaseModel):
    link: int
    capability: str
    param: str | None = Field(description="The argument that is summed, or null for a count of calls.")
    limit: Amount
    spent: Amount
    left: Amount
    per: int | None
    renews_at: int | None


class DryRun(BaseModel):
    counted: bool = Field(description="False if the issuer cannot see the chain's ledger, and took it as unspent.")


class Inspection(DryRun):
    in_force: bool
    code: str = Field(description='"in_force", or why not: "revoked", "expired" or "not_yet_valid".')
    root: Key
    client: str | None = Field(description="To whom the chain says that it was issued, if its role identifies.")
    subject: str | None
    audience: str | None
    expires_at: Moment
    links: list[LinkSummary]
    budgets: list[BudgetSummary]
    explanation: str


class Verdict(DryRun):
    allowed: bool
    code: str = Field(description='"allowed", or the code of the denial.')
    method: str
    link: int | None = Field(description="The index of the link that refused.")
    rule: str | None
    reason: str


class Revocation(BaseModel):
    added: int = Field(description="How many links this request put on the list.")
    number: int = Field(description="The first revocation list that has them all.")


class LinkRevocation(Revocation):
    logged: bool = Field(description="Whether this issuer signed the link. False for a delegated link, or a typo.")


class Enabled(BaseModel):
    was_disabled: bool


class SignedList(BaseModel):
    root: Key
    list: str = Field(description="The signed revocation list as text.")


class Revocations(BaseModel):
    number: int
    expires_at: Moment
    lists: list[SignedList] = Field(description="The same ids, signed by each root key.")


class RootSummary(BaseModel):
    key: Key
    state: Literal["next", "signing", "previous"]
    signs_from: Moment


class Keys(BaseModel):
    issuer: Name = Field(description="The name that a holder's proof binds.")
    keys: list[RootSummary]


class LogEntry(BaseModel):
    entry: int
    issued_at: Moment
    expires_at: Moment
    client: Name
    role: Name
    credential: str = Field(description='"key:" and the id of an API key, or "oidc:", a provider and a subject.')
    holder: Key
    link_id: LinkId = Field(description="The link that the client holds.")
    role_link_id: LinkId | None = Field(description="The link above it, if the client asked for less.")
    policy: str = Field(description="A digest of the policy that was in use.")
    token: Token
    series: LinkId | None = Field(description="In a renewal, the `link_id` of the first chain.")
    revoked_at: Moment | None


class LogPage(BaseModel):
    entries: list[LogEntry]
    next: int | None = Field(description="Pass as `after` for the next page. Null on the last.")


class BudgetUsage(BaseModel):
    client: Name
    subject: str | None = Field(description="Whose budget it is, if the role has budgets by subject.")
    budget: str = Field(description="The name of its rule.")
    param: str | None = Field(description="The argument that is summed, or null for a count of calls.")
    by: str | None = Field(description="If set, the limit is for each value of this argument, and `spent` for all.")
    starts_at: int
    ends_at: int = Field(description="The first second of the next period.")
    limit: Amount
    spent: Amount | None = Field(description="Null if it is counted in a ledger in which the issuer cannot read it.")
    left: Amount | None = Field(description="Null with `by`, and where `spent` is null.")


class UsagePage(BaseModel):
    budgets: list[BudgetUsage]
    next: str | None = Field(description="Pass as `after` for the next page. Null on the last.")


class Health(BaseModel):
    status: Literal["ok"]


class Readiness(Health):
    policy: str = Field(description="A digest of the policy in use. Replicas that agree show the same.")
    current: bool = Field(description="False while a change to the policy or the keys is refused as broken.")


class Problem(BaseModel):
    """RFC 9457."""

    type: str
    title: str
    status: int
    code: str = Field(description="Stable, and meant for programs.")
    detail: str
