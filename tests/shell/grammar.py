"""Makes scripts from bash's grammar, with every construct nested in every context. A seed always gives the same one.

The scripts end, and their output does not depend on timing: loops are bounded, a function calls only earlier ones, and
whatever reads a pipe reads all of it.
"""

import random
import re

PRELUDE = r"""s='a-b c' t=2024-02-19 p=/usr/lib/x.tar.gz e= n=7 z=010 g='*.t?t' w=' x  y ' c=a:b::c: k='é Ü' r=s
unset u; a=(one 'two words' '' 4) b=([2]=x [5]='y z') l=(); declare -A m=([k]=v ['a b']=2 [7]=seven); declare -i i=3
set -- p1 'p 2' ''; : > a.txt; : > 'b c.txt'; : > .h; printf 'l1\nl 2\n' > f; out() { printf '<%s>' "$@"; echo; }
"""

# `«name»` stands for one of that rule's lines. Past the depth limit, only lines before a `--` are taken.
RULES = r"""
== scalar
s ¦ t ¦ p ¦ e ¦ n ¦ z ¦ g ¦ w ¦ c ¦ k ¦ u ¦ x ¦ y ¦ i
== target
x ¦ y ¦ x ¦ y ¦ e ¦ u ¦ w ¦ s
== array
a ¦ b ¦ l ¦ m ¦ a ¦ v
== list
a ¦ b ¦ l ¦ v
== all
@ ¦ * ¦ «array»[@] ¦ «array»[*] ¦ «list»[@]
== item
a[1] ¦ a[-1] ¦ b[2] ¦ m[k] ¦ m[a b] ¦ a[9] ¦ l[0] ¦ a[n-6] ¦ m[$n] ¦ m["a b"]
--
«list»[«index»] ¦ m[k«text»] ¦ m[«expansion»7]
== index
0 ¦ 1 ¦ 2 ¦ i ¦ $i ¦ n-5
--
(«sum»)&3 ¦ ${#«scalar»} ¦ $(echo 1)
== parameter
«scalar» ¦ «scalar» ¦ «scalar» ¦ 1 ¦ 2 ¦ 3 ¦ 4 ¦ «item» ¦ «all» ¦ «array» ¦ !r
== plain
a ¦ b ¦ x ¦ - ¦ 0 ¦ 12 ¦ a-b ¦ .txt ¦ é ¦ : ¦ , ¦ = ¦ _ ¦ + ¦ %
== text
«plain» ¦ «plain» ¦ $«scalar» ¦ ${«scalar»} ¦ 'q r' ¦ "d e" ¦ '' ¦ "" ¦ \  ¦ \$ ¦ \* ¦ $'\t' ¦ '$s' ¦ "$«scalar»" ¦ \\
--
«expansion» ¦ «expansion» ¦ «expansion» ¦ "«quoted»" ¦ "«quoted»" ¦ "«expansion»" ¦ «text»«text» ¦ «text»«text»
== quoted
«plain» ¦ a b ¦ $«scalar» ¦ \" ¦ \$ ¦ \\ ¦ \n ¦ 'x' ¦ * ¦ $@ ¦ $* ¦ ${«all»} ¦ ~
--
«expansion» ¦ «expansion» ¦ «expansion» ¦ «quoted»«quoted» ¦ «quoted» «quoted»
== word
«text» ¦ «text» ¦ «text» ¦ «text» ¦ "$@" ¦ "${«all»}" ¦ ${«all»} ¦ *.txt ¦ [ab]* ¦ ~/x ¦ {a,b}«plain» ¦ {1..3} ¦ ?
--
"«expansion»" ¦ «expansion» ¦ "«expansion»" ¦ «expansion» ¦ {«text»,«text»}«plain» ¦ «plain»"${«all»}"«text»
== words
«word» ¦ «word» «word»
--
«word» «words»
== pattern
a ¦ * ¦ ? ¦ - ¦ *- ¦ -* ¦ [a-c] ¦ [!a] ¦ [[:digit:]] ¦ [[:space:]]* ¦ *. ¦ .* ¦ '*' ¦ \? ¦ "$g" ¦ $g ¦ ?? ¦ *\/ ¦ é ¦ o
--
«pattern»«pattern» ¦ «pattern»«pattern» ¦ «expansion» ¦ "«expansion»" ¦ «text»* ¦ *«text»
== extended
«pattern» ¦ «pattern»
--
@(«extended»|«extended») ¦ +([0-9])* ¦ ?(«extended»)«pattern» ¦ !(«pattern») ¦ *(a|-|b)«pattern»
== operand
«text» ¦ «text» ¦ «text» «text» ¦ ¦ "$@" ¦ "${«all»}" ¦ *.txt ¦ ~
== replacement
«text» ¦ «text» ¦ ¦ [&] ¦ \& ¦ "&" ¦ & «text»
== default
- ¦ :- ¦ + ¦ :+ ¦ :-
== expansion
${«parameter»} ¦ ${#«scalar»} ¦ ${#«array»[@]} ¦ $# ¦ $((n*2)) ¦ ${«parameter»:1:2} ¦ ${!«array»[@]} ¦ ${«parameter»^^}
--
${«parameter»«default»«operand»} ¦ ${«parameter»«default»«operand»} ¦ ${«target»:=«text»} ¦ ${#«item»}
${«parameter»#«pattern»} ¦ ${«parameter»##«pattern»} ¦ ${«parameter»%«pattern»} ¦ ${«parameter»%%«pattern»}
${«parameter»/«pattern»/«replacement»} ¦ ${«parameter»//«pattern»/«replacement»} ¦ ${«parameter»//«pattern»}
${«parameter»/#«pattern»/«replacement»} ¦ ${«parameter»/%«pattern»/«replacement»} ¦ ${«parameter»/#/«prefix»}
${«parameter»: «sum»} ¦ ${«parameter»:(«sum»)%4:«index»} ¦ ${«scalar»: -3:«index»} ¦ ${p:«index»:-1}
${«parameter»,,} ¦ ${«parameter»^} ¦ ${«parameter»^^«pattern»} ¦ ${«parameter»@«transform»} ¦ ${«scalar»@A}
$(( «sum» )) ¦ $(( «sum» )) ¦ $(echo «words») ¦ $(printf %s, «words») ¦ $( «command» ) ¦ `echo «plain» $«scalar»`
$(cat <<< «text») ¦ $(< f) ¦ $(cat <<H↵$«scalar» «plain»↵H↵)
== transform
Q ¦ U ¦ L ¦ u ¦ E ¦ a
== sum
1 ¦ 2 ¦ 0 ¦ 10 ¦ n ¦ $n ¦ z ¦ i ¦ j ¦ 0x1f ¦ 2#101 ¦ ${#s} ¦ a[3] ¦ ${t:0:4} ¦ 10#${t:5:2} ¦ m[a b] ¦ ${#a[@]} ¦ $#
--
«sum» «operator» «sum» ¦ «sum» «operator» «sum» ¦ («sum»)«operator»(«sum») ¦ («sum» ? «sum» : «sum») ¦ !«sum»
-(«sum») ¦ ~«sum» ¦ (j «assign» «sum») ¦ (j++) ¦ (--j) ¦ «sum» / («sum» | 1) ¦ «sum» % 5 ¦ («sum») ** 2 ¦ (l[1]++)
${u:-«sum»} ¦ $(echo $((«sum»))) ¦ ${#«parameter_name»} ¦ (m[${t:0:7}] += «sum») ¦ (j = 2, «sum») ¦ $((«sum»))
== parameter_name
«scalar» ¦ «item»
== operator
+ ¦ - ¦ * ¦ < ¦ >= ¦ == ¦ != ¦ && ¦ || ¦ & ¦ | ¦ ^ ¦ + ¦ *
== assign
= ¦ += ¦ -= ¦ *= ¦ |=
== regex
^a ¦ ([0-9]+)-([0-9]+) ¦ (a|a-b)(.*) ¦ [[:alpha:]]+$ ¦ "." ¦ \.(t.*) ¦ ^(.)(x)? ¦ (m|ms|s| c) ¦ "$g" ¦ ^$n$
== test
-n «text» ¦ -z «text» ¦ «text» == «extended» ¦ «text» != «pattern» ¦ «text» < «text» ¦ -f «text» ¦ -v «scalar»
$((«sum»)) -lt n ¦ «text» =~ «regex» ¦ -v «list»[1] ¦ x«text»
--
«test» && «test» ¦ «test» || «test» ¦ ! ( «test» ) ¦ ( «test» )
== condition
true ¦ false ¦ [[ «test» ]] ¦ [[ «test» ]] ¦ (( «sum» )) ¦ [ "«quoted»" = "«quoted»" ] ¦ [ -n «word» ] ¦ test «words»
--
! { «condition»; } ¦ «condition» && «condition» ¦ «condition» || «condition» ¦ «command»
== format
'%s\n' ¦ '[%5s]' ¦ '%-4s|%s\n' ¦ '%q ' ¦ '%b\n' ¦ '%.2s\n' ¦ '%c.'
== numeric
'%d\n' ¦ '%05d %x\n' ¦ '%.2f\n' ¦ '%+d %o\n' ¦ '%g %e\n'
== attribute
¦ ¦ -l ¦ -u ¦ -x ¦ -g
== separators
: ¦ ' :' ¦ '' ¦ - ¦ $' \t\n' ¦ $'\n'
== option
set -e ¦ set -u ¦ set -o pipefail ¦ set -f ¦ set +e ¦ set -eE ¦ shopt -s nullglob ¦ shopt -s dotglob ¦ shopt -s lastpipe
shopt -s nocasematch ¦ shopt -s inherit_errexit ¦ IFS=«separators» ¦ IFS=«separators» ¦ unset IFS ¦ set -C
== reader
cat ¦ sort ¦ tr a-z A-Z ¦ wc -l ¦ while read -r x y; do out "$x" "$y"; done ¦ { mapfile -t v; out "${v[@]}"; }
{ read; out "$REPLY"; cat; } ¦ while IFS= read -r -n 3 x; do out "$x"; done
== simple
out «words» ¦ out «words» ¦ out «words» ¦ out «words» ¦ echo «words» ¦ printf «format» «words» ¦ echo $? ¦ «call»
«target»=«text» ¦ «target»+=«text» ¦ «list»=(«items») ¦ «list»+=(«items») ¦ «list»[«index»]=«text» ¦ m[k«text»]=«text»
v=([«index»]=«value» «items») ¦ i+=$((«sum»)) ¦ unset «target» ¦ unset '«list»[1]' ¦ declare «attribute» «target»=«text»
declare -p «array» «scalar» ¦ set -- «words» ¦ shift ¦ read «target» y <<< «text» ¦ «option» ¦ false ¦ (( «sum» ))
IFS=«separators» read -ra v <<< «text» ¦ printf -v «target» «format» «words» ¦ printf «numeric» $((«sum»))
out "${BASH_REMATCH[@]}" ¦ out "${PIPESTATUS[@]}" ¦ x=«text» eval 'out "$x"' ¦ let "j = «sum»" ¦ echo -e «words»
export «target»=«text» ¦ eval "out $(printf '%q ' «words»)" ¦ declare -a v=(«items») ¦ «leave» ¦ m+=([«plain»]=«value»)
declare -n ref=«array»; out "${ref[@]}"; unset -n ref ¦ [[ «test» ]] ¦ «local» ¦ «rare» ¦ «rare»
== rare
out ${«parameter»:?«plain»} ¦ out $((«sum» / («sum»))) ¦ readonly y ¦ missing ¦ cat < missing ¦ out ${«scalar»:2:-2}
unset 'm[k]' ¦ «list»[«index»]+=«text» ¦ trap 'echo return' RETURN ¦ declare -i y=«index»+n
declare -A m=(«plain» «value»)
OPTIND=1; getopts :ab: y -ab «word»; out "$y" "${OPTARG-}" ¦ out "${FUNCNAME[@]}" $BASH_SUBSHELL ¦ x=«text» «call»
mapfile -t «list» < f ¦ out «word» > o; . /dev/stdin <<< 'cat o' ¦ export x; bash -c 'echo "$x" "$@"' sh «words»
== command
«simple»
--
«simple» ¦ «simple» ¦ «simple» ¦ «simple» ¦ «command»; «command» ¦ «condition» && «command» ¦ «condition» || «command»
if «condition»; then «command»; else «command»; fi
if «condition»; then «command»; elif «condition»; then «command»; fi
for «target» in «words»; do «body»; done ¦ for ((q«depth» = 0; q«depth» < 2; q«depth»++)); do «body»; done
q«depth»=0; while ((q«depth»++ < 2)); do «body»; done ¦ while read -r x; do «body»; done < f
case «text» in «pattern») «command»;; («pattern»|«pattern») «command»;& *) «command»;; esac
case «text» in «pattern») «command»;;& «pattern») «command»;; esac ¦ ( «apart» ) ¦ { «command»; }
{ «apart»; } | «reader» ¦ { «command»; } > o«depth»; cat o«depth» ¦ { «command»; } 2>&1 >/dev/null 2>/dev/null
x=$( «substituted» ); out "$x" $? ¦ cat <( «substituted» ) ¦ «document» ¦ { «apart»; } & wait $!
( trap 'echo bye $?' EXIT; «apart» ) ¦ ( trap 'echo err $?' ERR; «apart» ) ¦ ( set -e; «apart»; echo on )
{ «command»; } 3>&1 >&3 ¦ «reader» <<< «text» ¦ eval «evaluated»
"""


def read_rules(text):
    rules = {}
    for block in text.split("\n== ")[1:]:
        name, body = block.split("\n", 1)
        shallow, _, deep = body.partition("\n--\n")
        # A line of a lone backslash keeps the blank that it escapes.
        shallow, deep = (
            [line.strip() + " " * (line.strip() == "\\") for line in re.split("[¦\n]", part.strip("\n")) if part]
            for part in (shallow, deep)
        )
        rules[name] = shallow, shallow + deep
    return rules


class _Script:
    rules = read_rules(RULES)

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.functions = []

    def fill(self, line, depth, around):
        return re.sub("«(\\w+)»", lambda found: self.make(found[1], depth, around), line)

    def make(self, rule, depth, around):
        """`around` says whether a loop or a function encloses this in the same process."""
        choose = self.chance.choice
        match rule:
            case "depth":
                return f"{len(self.functions)}_{depth + 9}"
            case "body":
                return self.make("command", depth, around | {"loop"})
            case "apart":
                return self.make("command", depth, around - {"loop"} | {"subshell"})
            case "substituted":
                return self.make("apart", depth, around | {"substitution"})
            case "items" | "value":
                # Inside a substitution, bash 5.2 misreads a backslash in an array's list as a syntax error.
                text = self.make("words" if rule == "items" else "text", depth, around)
                return "''" if "substitution" in around and "\\" in text else text
            case "replacement" | "prefix":
                # bash 5.2 lets a byte of its own slip into the result if a quoted list here has an empty item.
                text = self.fill("«text»" if rule == "prefix" else choose(self.rules[rule][1]), depth, around)
                return "" if re.search(r"\$@|[{\[]@", text) else text
            case "document":
                # bash 5.2 garbles what follows a here-document inside a substitution, and then reports a syntax error.
                line = ":" if "substitution" in around else "cat <<E«depth»↵«quoted» «quoted»↵E«depth»↵:"
                return self.fill(line, depth, around)
            case "evaluated":
                return "'" + self.make("command", depth, around).replace("'", "'\\''") + "'"
            case "call":
                return self.fill(f"{choose(['out', *self.functions])} «words»", depth, around)
            case "local":
                return self.fill("local «target»=«text» y" if "function" in around else ":", depth, around)
            case "leave":
                ways = {"loop": ["break", "continue"], "function": ["return", "return 3"], "subshell": ["exit 4"]}
                return choose([":", *(way for kind in sorted(around) for way in ways.get(kind, []))])
            case "expansion":
                around = frozenset({"substitution"})
        shallow, every = self.rules[rule]
        line = choose(every if depth > 0 else shallow)
        return self.fill(line, depth - (line not in shallow), around)

    def whole(self):
        lines = []
        for number in range(self.chance.randrange(3)):
            lines.append(self.fill(f"f{number}() {{ «command»; «command»; }}", 2, frozenset({"function"})))
            self.functions.append(f"f{number}")
        lines += [self.make("command", self.chance.choice([2, 3, 3, 4]), frozenset()) for _ in range(3)]
        for line in ("out «words»", "«simple»", 'out "«expansion»" «expansion»'):
            lines.insert(self.chance.randrange(len(self.functions), len(lines)), self.fill(line, 4, frozenset()))
        return "\n".join([*lines, 'out "$?" "${x-}" "${y-}" "${j-}" "$@"']).replace("↵", "\n")


def script(seed):
    """What follows `PRELUDE`."""
    return _Script(seed).whole()
