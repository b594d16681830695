"""The naive model's tests of text: the sections Places, Times and Links of specs/authorization.md, word for word."""

import datetime
import re
import string
import unicodedata

FAIL, DOUBT, PASS = range(3)


def span_of(first, last):
    return "".join(map(chr, range(first, last + 1)))


def verdict(passes, fails):
    return PASS if passes else FAIL if fails else DOUBT


def lower(text):
    return "".join(each.lower() if each in string.ascii_letters else each for each in text)


def segments_match(pattern, names):
    if not pattern:
        return not names
    if pattern[0] == "**":
        return any(segments_match(pattern[1:], names[n:]) for n in range(len(names) + 1))
    expression = ".*".join(map(re.escape, pattern[0].split("*")))
    first = bool(names) and names[0] != "**" and re.fullmatch(expression, names[0], re.DOTALL) is not None
    return first and segments_match(pattern[1:], names[1:])


INVISIBLE = "\u00ad\ufeff" + span_of(0x200B, 0x200F) + span_of(0x202A, 0x202E) + span_of(0x2060, 0x206F)


def is_plain_path(path):
    if any(each in span_of(0, 0x1F) + "\x7f\\" for each in path) or "//" in path:
        return False
    return not any(each and set(each) <= {".", " "} for each in path.split("/"))


def names(path):
    return [each for each in path.split("/") if each]


def bare_names(path):
    return [each.split(":")[0].lstrip(" ").rstrip(". ") for each in names(path)]


def anchor(path):
    return re.match("[/~]|[A-Za-z]:|", path)[0]


def fold(text):
    text = re.sub("%([0-7][0-9A-Fa-f])", lambda found: chr(int(found[1], 16)), text)
    return "".join(each for each in unicodedata.normalize("NFKD", text) if each not in INVISIBLE).lower().upper()


def is_knowable(path):
    folded = fold(path)
    short = 1 <= len(path) <= 4096 and all(len(each) <= 255 for each in path.split("/"))
    plain = folded != "" and is_plain_path(folded) and folded.count("/") == path.count("/")
    return short and plain and not re.search("^[: ]|[*?]|%[0-9A-Fa-f]{2}", folded)


def starts_with(longer, shorter):
    return longer[: len(shorter)] == shorter


def names_match(pattern, found):
    return any(segments_match(pattern, found[:n]) for n in range(1, len(found) + 1))


def path_under(path, folder):
    inside = path == folder or path.startswith(folder.removesuffix("/") + "/")
    ours, theirs = fold(path), fold(folder)
    outside = anchor(ours) == anchor(theirs) and not starts_with(bare_names(ours), bare_names(theirs))
    is_short = all(len(each) <= 255 for each in folder.split("/"))
    return verdict(is_plain_path(path) and inside, is_short and is_knowable(path) and outside)


def glob(path, pattern):
    def anchored(one, other):
        return pattern.startswith("**") or anchor(one) == anchor(other)

    inside = len(path) <= 4096 and anchored(path, pattern) and names_match(names(pattern), names(path))
    ours, theirs = fold(path), fold(pattern)
    outside = anchored(ours, theirs) and not any(names_match(of(theirs), of(ours)) for of in (names, bare_names))
    return verdict(is_plain_path(path) and inside, is_knowable(path) and outside)


SPACE = span_of(0, 0x20) + span_of(0x7F, 0xA0) + span_of(0x2000, 0x200A) + "\u1680\u2028\u2029\u202f\u205f\u3000"
BLANK = SPACE + "\ufeff"


def is_plain_host(name):
    if len(name) > 253 or not re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*", name):
        return False
    labels = name.split(".")
    numeric = re.fullmatch("[0-9]+|0x[0-9a-f]*", labels[-1])
    return not numeric or (len(labels) == 4 and set(labels) <= set(map(str, range(256))))


def host(text, pattern):
    shape = rf"([A-Za-z][A-Za-z0-9+.-]*://)?([A-Za-z0-9_.-]+)(:[0-9]*)?([?#][^{BLANK}\\/@]*)?(/[^{BLANK}\\]*)?"
    found = re.fullmatch(shape, text)
    if not found or (not found[1] and "://" in text):
        return DOUBT
    name = lower(found[2]).rstrip(".")
    if not is_plain_host(name):
        return DOUBT
    if name != pattern.removeprefix("*.") and not (pattern.startswith("*.") and name.endswith(pattern[1:])):
        return FAIL
    schemes = ("http", "https", "ws", "wss", "ftp", "ftps", "sftp", "ssh", "git")
    odd_scheme = found[1] and lower(found[1])[:-3] not in schemes
    return DOUBT if found[2].endswith(".") or found[3] or odd_scheme else PASS


def origin_and_path(url):
    """Nothing, unless the URL is plain."""
    found = re.match("([^/?#]*//[^/?#]*)([^?#]*)", url)
    if not found or not set(url) <= set(string.ascii_letters + string.digits + "._~:/?#[]@!$&'()*+,;=%-"):
        return None
    path = found[2]
    if path.endswith("/.") or any(each in path for each in ("/./", "/.;", "/..")):
        return None
    for escape in lower(path).split("%")[1:]:
        if not re.match("[0-9a-f]{2}", escape) or re.match("[01].|25|2e|2f|5c|7f|c0|c1", escape):
            return None
    return lower(found[1]), path


def url_under(url, base):
    if not origin_and_path(url):
        return DOUBT
    (origin, path), (base_origin, base_path) = origin_and_path(url), origin_and_path(base)
    ours, theirs = (bare_names(fold(each).replace(";", ":")) for each in (path, base_path))
    elsewhere = host(origin, base_origin.split("//")[1].split(":")[0]) == FAIL or not starts_with(ours, theirs)
    return verdict(origin == base_origin and (path + "/").startswith(base_path + "/"), elsewhere)


def email_domain(address, domain):
    found = re.fullmatch(r"[A-Za-z0-9_+'-]+(?:\.[A-Za-z0-9_+'-]+)*@([A-Za-z0-9.-]+)", address)
    if not found or len(address) > 254:
        return DOUBT
    return verdict(lower(found[1]) == domain, is_plain_host(lower(found[1])))


SECOND = 10**9
HOUR = 3600 * SECOND
CLOCK = "([01][0-9]|2[0-3]):([0-5][0-9])"


def span(text):
    time = rf"[Tt ]{CLOCK}(?::([0-5][0-9])(?:\.([0-9]{{1,9}}))?)?([Zz]|[+-]{CLOCK})?"
    found = re.fullmatch(f"([0-9]{{4}})-([0-9]{{2}})-([0-9]{{2}})(?:{time})?", text)
    if not found:
        return None
    year, month, day, hours, minutes, seconds, fraction, zone, zone_hours, zone_minutes = found.groups("")
    try:
        start = datetime.date(int(year), int(month), int(day)).toordinal() * 24 * HOUR
    except ValueError:
        return None
    if not hours:
        return start, start + 24 * HOUR - 1
    start += int(hours) * HOUR + (int(minutes) * 60 + int(seconds or 0)) * SECOND + int(fraction.ljust(9, "0"))
    if not zone:
        return start - 14 * HOUR, start + 12 * HOUR
    offset = int(zone_hours or 0) * HOUR + int(zone_minutes or 0) * 60 * SECOND
    start += offset if zone[0] == "-" else -offset
    return start, start


def since(text, operand):
    return verdict(span(text)[0] >= span(operand)[0], span(text)[1] < span(operand)[0]) if span(text) else DOUBT


def until(text, operand):
    return verdict(span(text)[1] <= span(operand)[1], span(text)[0] > span(operand)[1]) if span(text) else DOUBT


PUNCTUATION = "\u00ab\u00bb\u3001\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f" + span_of(0x2010, 0x2027)
PUNCTUATION += span_of(0x3008, 0x3011)
WIDE_DOTS = "\u3002\uff0e\uff61"
TRAILING = ".,;:!?'`*_~)]}|\u00bb\u2019\u201d\u2026\u3002\uff09\uff0c"
NAME = f"(?:[A-Za-z0-9_-]|[^\x00-\x7f{SPACE}{PUNCTUATION}{WIDE_DOTS}])"
DOT = rf"(?:\.|\\\.|[\[({{](?:\.|[Dd][Oo][Tt])[\])}}]|[{WIDE_DOTS}](?=[A-Za-z]))"
FILES = "csv doc docx gif htm html jpeg jpg js json log mp3 mp4 pdf png ppt pptx svg toml txt xls xlsx xml yaml yml"


def tail(text):
    if text[:1] not in ("/", "?", "#"):
        return ""
    end = 1
    while (
        end < len(text) and text[end] not in SPACE + PUNCTUATION + "\u3002|<>\"'`()[]{}" and text[end : end + 2] != ":/"
    ):
        end += 1
    return text[:end]


def is_host_like(piece):
    labels = [each for each in re.split(DOT, piece) if each]
    if len(labels) == 4 and all(re.fullmatch("[0-9]{1,3}", each) for each in labels):
        return True
    return any(
        len(each) > 1 and each[0] not in "0123456789_-" and lower(each) not in FILES.split() for each in labels[1:]
    )


def first_links(text):
    """How many characters the scan takes at the start of the text, and the links in them."""
    opening = re.match(r"([a-z][a-z0-9+]{0,31}:)?[/\\]{2,}|https?:|javascript:|data:(?=[a-z]+/)", lower(text))
    if opening:
        stretch = re.match(f"[^{SPACE}/?#]*", text[opening.end() :])[0]
        user, at, rest = stretch.rpartition("@")
        authority = stretch if len(stretch) >= 256 else user + at + re.match('[^<>"]*', rest)[0]
        rest = tail(text[opening.end() + len(authority) :])
        url = text[: opening.end()] + authority + rest
        return len(url), [url.rstrip(TRAILING)] if rest or authority.strip(TRAILING) else []
    if entity := re.match("&(period|colon|sol|bsol|commat|percnt|Tab|NewLine);|&#[0-9xX]", text):
        return entity.end(), [entity[0]]
    run = re.match(f"(?:{NAME}|{DOT})+", text)
    if not run:
        return 1, []
    domain = re.match(rf"@({NAME}+(\.{NAME}+)+)", text[run.end() :])
    if domain and is_host_like(domain[1]) and "www." not in lower(run[0]):
        return run.end(), []
    *pieces, last = re.split(r"\.\.+", run[0])
    found = [each.strip(".") for each in pieces if is_host_like(each)]
    if not is_host_like(last):
        return run.end(), found
    port = re.match("(:[0-9]+)?", text[run.end() :])[0]
    rest = port + tail(text[run.end() + len(port) :])
    return run.end() + len(rest), [*found, (last + rest).lstrip(".").rstrip(TRAILING)]


def links(text):
    found = []
    while text:
        taken, more = first_links(text)
        text, found = text[taken:], found + more
    return found
