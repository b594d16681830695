//! A compiled program: instructions for a stack machine.

use super::value::Value;
use foldhash::fast::FixedState;
use indexmap::IndexSet;

/// awk's own variables are the first globals.
pub mod global {
    pub const NAMES: &str = "NF FS FPAT FIELDWIDTHS RS OFS ORS CONVFMT OFMT IGNORECASE \
                             NR FNR FILENAME RT SUBSEP RSTART RLENGTH ERRNO ARGC ARGIND ARGV ENVIRON PROCINFO";
    pub const NF: u32 = 0;
    pub const FS: u32 = 1;
    pub const FPAT: u32 = 2;
    pub const FIELDWIDTHS: u32 = 3;
    pub const RS: u32 = 4;
    pub const OFS: u32 = 5;
    pub const ORS: u32 = 6;
    pub const CONVFMT: u32 = 7;
    pub const OFMT: u32 = 8;
    /// The last of those whose assignment has an effect of its own.
    pub const IGNORECASE: u32 = 9;
    pub const NR: u32 = 10;
    pub const FNR: u32 = 11;
    pub const FILENAME: u32 = 12;
    pub const RT: u32 = 13;
    pub const SUBSEP: u32 = 14;
    pub const RSTART: u32 = 15;
    pub const RLENGTH: u32 = 16;
    pub const ERRNO: u32 = 17;
    pub const ARGC: u32 = 18;
    pub const ARGIND: u32 = 19;
    pub const ARGV: u32 = 20;
    pub const ENVIRON: u32 = 21;
    pub const PROCINFO: u32 = 22;
}

#[derive(Default)]
pub struct Program {
    /// Starts with `BEGIN`.
    pub ops: Vec<Op>,
    pub constants: Vec<Value>,
    pub globals: IndexSet<String, FixedState>,
    pub functions: Vec<Function>,
    /// Where `next` goes.
    pub next_record: usize,
    /// Where `exit` goes.
    pub end: usize,
    pub halt: usize,
    /// These two are called like functions.
    pub begin_file: Option<usize>,
    pub end_file: Option<usize>,
    /// Whether `RT` is worth setting.
    pub uses_terminator: bool,
}

impl Program {
    pub fn function(&self, name: &[u8]) -> Option<&Function> {
        self.functions.iter().find(|function| function.name.as_bytes() == name)
    }
}

pub struct Function {
    pub name: String,
    pub start: usize,
    pub parameters: usize,
}

/// Something that can be assigned to.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Global(u32),
    Local(u32),
    /// A global up to `IGNORECASE`.
    Special(u32),
    /// Its number is on the stack.
    Field,
    /// The array and then the subscript are on the stack.
    Element,
}

/// What an assignment leaves on the stack.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Nothing,
    Old,
    New,
}

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Redirect {
    File,
    Append,
    Pipe,
    Coprocess,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Main,
    File,
    Pipe,
    Coprocess,
}

/// Operands are on the stack, and those of a `Place` are on top.
#[derive(Clone, Copy)]
pub enum Op {
    Number(f64),
    Constant(u32),
    Unset,
    Pop,
    /// Loads a scalar.
    Load(Place),
    /// Loads an array, and makes one of what is unset.
    LoadArray(Place),
    /// Loads either, for a built-in function.
    LoadAny(Place),
    /// Loads either, for the program's own function, and makes a tentative array of what is unset.
    LoadArgument(Place),
    Field(u32),
    /// The same where only its number matters.
    FieldNumber(u32),
    Store(Place, Keep),
    Update(Place, Arithmetic, Keep),
    /// `s = s …`, with this many further parts.
    Append(Place, u32),
    Arithmetic(Arithmetic),
    Compare(Comparison),
    Not,
    Matches,
    /// Matches `$0` against a constant.
    MatchesRecord(u32),
    Concatenate(u32),
    /// Joins subscripts with `SUBSEP`.
    Join(u32),
    In,
    Delete,
    Clear,
    Jump(u32),
    JumpIf(bool, u32),
    JumpIfCompare(Comparison, bool, u32),
    StartLoop,
    /// Pushes the next subscript, or jumps.
    NextKey(u32),
    EndLoop,
    Call {
        function: u32,
        arguments: u32,
    },
    /// The function's name is on top of the arguments.
    CallNamed {
        arguments: u32,
    },
    Return,
    Builtin(Builtin, u32),
    Substitute {
        place: Place,
        all: bool,
    },
    Print {
        formatted: bool,
        arguments: u32,
    },
    /// Reads the next record, or goes to `END`.
    NextRecord,
    Next,
    NextFile,
    Exit {
        with_status: bool,
    },
    Wait(Wait),
}

/// The operations that may have to wait, and so are left to the asynchronous driver.
#[derive(Clone, Copy)]
pub enum Wait {
    Drain,
    NextRecord,
    Getline(Source, Place),
    /// The destination is on top of the arguments.
    Print {
        formatted: bool,
        arguments: u32,
        redirect: Redirect,
    },
    Builtin(Builtin, u32),
    Halt,
}

macro_rules! builtins {
    ($($variant:ident $name:literal $counts:expr,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Builtin { $($variant),* }

        impl Builtin {
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub fn takes(self, count: usize) -> bool {
                match self { $(Self::$variant => ($counts).contains(&count)),* }
            }
        }
    };
}

builtins! {
    Length "length" 0..=1,
    Substr "substr" 2..=3,
    Index "index" 2..=2,
    Split "split" 2..=4,
    Patsplit "patsplit" 2..=4,
    Sub "sub" 2..=3,
    Gsub "gsub" 2..=3,
    Gensub "gensub" 3..=4,
    Match "match" 2..=3,
    Sprintf "sprintf" 1..,
    Tolower "tolower" 1..=1,
    Toupper "toupper" 1..=1,
    Strtonum "strtonum" 1..=1,
    Int "int" 1..=1,
    Sqrt "sqrt" 1..=1,
    Exp "exp" 1..=1,
    Log "log" 1..=1,
    Sin "sin" 1..=1,
    Cos "cos" 1..=1,
    Atan2 "atan2" 2..=2,
    Rand "rand" 0..=0,
    Srand "srand" 0..=1,
    And "and" 2..,
    Or "or" 2..,
    Xor "xor" 2..,
    Compl "compl" 1..=1,
    Lshift "lshift" 2..=2,
    Rshift "rshift" 2..=2,
    Asort "asort" 1..=3,
    Asorti "asorti" 1..=3,
    Isarray "isarray" 1..=1,
    Typeof "typeof" 1..=1,
    Systime "systime" 0..=0,
    Strftime "strftime" 0..=3,
    Mktime "mktime" 1..=2,
    Close "close" 1..=2,
    Fflush "fflush" 0..=1,
    System "system" 1..=1,
}
