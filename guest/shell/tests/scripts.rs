//! The shell with the real commands, on the stand-in host. Agreement with bash is tested from Python, in tests/shell.

use sys::executor::Task;
use sys::host::{self, Frame};
use sys::{clock, vfs};

/// A megabyte is what a browser has. A debug build's frames are several times those of the module.
const STACK: usize = 4 << 20;

fn on_new_shell(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(STACK).spawn(move || {
        amla_shell::initialise(commands::all());
        vfs::begin_run(1 << 28, 1000);
        test();
    });
    assert!(thread.is_ok_and(|thread| thread.join().is_ok()));
}

/// The status, stdout, and stderr with any error's message. Time passes as soon as everything waits, and a step takes 100 µs.
fn run(script: &str) -> (i32, String, String) {
    let mut task = Task::new(amla_shell::run(script.to_owned()));
    let mut ending = task.settle();
    while let Some(delay) = clock::next_delay().filter(|_| ending.is_none()) {
        clock::pass(clock::now() + 100 + delay.cast_signed(), delay + 1, || {
            ending = task.settle();
            ending.is_some()
        });
    }
    assert!(ending.is_some(), "{script} waits for ever");
    let (ending, [stdout, stderr]) = (ending.unwrap_or_default(), host::take_output());
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    (ending.status, text(stdout), text(stderr) + &ending.error.unwrap_or_default().message)
}

fn output(script: &str) -> String {
    let (status, stdout, stderr) = run(script);
    assert_eq!((status, stderr.as_str()), (0, ""), "{script}");
    stdout
}

#[test]
fn expansions_nest() {
    on_new_shell(|| assert_eq!(output("t=a-b n=z d=2024-02; echo ${t/a/${n}} $(( ${d:0:4} + 1 ))"), "z-b 2025\n"));
}

#[test]
fn recursion_takes_no_native_stack() {
    on_new_shell(|| {
        assert_eq!(output("f() { (( $1 )) && echo $(( $(f $(($1 - 1))) + 1 )) || echo 0; }; f 1000"), "1000\n");
        for endless in ["f() { f; }; f", "x='eval $x'; eval $x", "echo '. ./s' > s; . ./s", "echo 'bash s' > s; bash s"]
        {
            let (status, _, stderr) = run(endless);
            assert!(status != 0 && stderr.contains("deep"), "{endless}: {stderr}");
        }
    });
}

#[test]
fn whatever_does_take_stack_is_limited() {
    on_new_shell(|| {
        let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(5000), close.repeat(5000));
        for script in [
            format!("echo {}", nested("$(", ")")),
            format!("echo {}", nested("${u:-", "}")),
            format!("echo {}", nested("{a,", "}")),
            format!("echo $(({}))", nested("(", ")")),
            format!("echo $(({}))", nested("a[", "]")),
            format!("[[ {} ]]", nested("( ", " )")),
            format!("[ {} ]", nested("! ", "")),
            nested("{ ", "; }"),
            nested("! ", ""),
            nested("env ", ""),
            "x=x; echo $((x))".to_owned(),
            "x='a[$((x))]'; echo $((x))".to_owned(),
            "echo 'xargs bash s' > s; bash s < /dev/null".to_owned(),
        ] {
            let (status, _, stderr) = run(&script);
            assert!(status != 0 && !stderr.is_empty(), "{script:.40}");
        }
    });
}

#[test]
fn processes_take_turns_by_the_clock() {
    on_new_shell(|| {
        assert_eq!(output("for n in 3 1 2; do { sleep $n; echo $n; } & done | cat"), "1\n2\n3\n");
        assert_eq!(output("timeout 0.01 bash -c 'sleep 9999 & while :; do :; done'; echo $?"), "124\n");
        assert!(clock::now() < 4_000_000, "the job outlived its timeout");
    });
}

#[test]
fn flags_and_traps_end_with_the_run() {
    on_new_shell(|| {
        assert_eq!(output("set -e; shopt -s nullglob; trap 'echo bye' EXIT; x=1; exec > /dev/stdout"), "bye\n");
        assert_eq!(output("false; echo $x none*"), "1\n");
    });
}

#[test]
fn the_state_survives_with_every_byte() {
    on_new_shell(|| {
        output(
            "cd /tmp; x=$'\\xe9'; declare -Ai m=([é]=1); a[7]=b; unset HOME; f() { cat <<E; }\nbody\nE\nexport -f f",
        );
        let state =
            host::take_frames().into_iter().find_map(|(kind, json)| matches!(kind, Frame::Shell).then_some(json));
        let show = "declare -p x m a PWD; echo ${HOME-none}; bash -c f";
        let before = output(show);
        amla_shell::initialise(commands::all());
        amla_shell::restore(&state.unwrap_or_default());
        assert_eq!(output(show), before);
        assert!(before.starts_with("declare -- x=$'\\351'\n") && before.ends_with("none\nbody\n"), "{before}");
    });
}

#[test]
fn restoring_runs_nothing() {
    on_new_shell(|| {
        let functions = r#"{"f": "f() { :; }; echo ran", "g": "echo ran", "h": "other() { :; }"}"#;
        let state = format!(r#"{{"cwd": "/tmp", "variables": {{}}, "aliases": {{}}, "functions": {functions}}}"#);
        amla_shell::restore(state.as_bytes());
        assert_eq!(output("declare -F; pwd"), "/tmp\n");
    });
}
