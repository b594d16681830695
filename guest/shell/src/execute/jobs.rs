//! Background jobs and coprocesses.

use crate::state::{Flow, Shell};
use crate::syntax::{Kind, Node};
use crate::text::digits;
use std::cell::Cell;
use std::rc::Rc;
use sys::clock::Beside;
use sys::signals::{CHILD, INTERRUPT, Identity, PIPE, QUIT, TERM, bit};
use sys::stream::{Stream, Witness};

/// How many ended jobs are remembered for `wait`.
const REMEMBERED: usize = 32 * 1024;

#[derive(Clone)]
pub struct Job {
    /// As in `%1`. Zero once it has been reported, and for a process substitution: `wait` then knows it only by its id.
    pub number: usize,
    pub identity: Rc<Identity>,
    /// A pipeline's processes. Its `identity` then only gathers their statuses, and no script can name it.
    pub stages: Vec<Rc<Identity>>,
    pub command: Node,
    pub parent: Cell<u32>,
    /// For a process substitution, the shell's end of its pipe.
    pub pipe: Witness,
}

impl Job {
    pub fn processes(&self) -> &[Rc<Identity>] {
        if self.stages.is_empty() { std::slice::from_ref(&self.identity) } else { &self.stages }
    }

    /// bash reports a job at once if a signal has ended it, but for the three that are usual.
    pub fn is_listed(&self) -> bool {
        self.number > 0
            && !(self.identity.status.get().is_some()
                && self.identity.killed_by.get().is_some_and(|signal| ![INTERRUPT, PIPE, TERM].contains(&signal)))
    }

    /// What `$!` was for it.
    pub fn id(&self) -> u32 {
        self.stages.last().unwrap_or(&self.identity).id
    }
}

impl Shell {
    /// Lets the child run on its own. It is a job, unless it has the `pipe` of a process substitution.
    pub(super) fn start(&mut self, mut child: Box<Self>, command: &Node, pipe: Option<Witness>) -> Rc<Identity> {
        let is_job = pipe.is_none();
        (child.jobs, child.loops) = (Rc::default(), 0);
        let (identity, stages) = (child.identity.clone(), child.stages.clone());
        if is_job && self.controls_jobs() {
            let leader = stages.first().unwrap_or(&identity).id;
            stages.iter().chain([&identity]).for_each(|process| process.group.set(leader));
        }
        if !stages.is_empty() {
            identity.group.set(0);
        }
        self.last_job = Some(identity.publish());
        stages.iter().for_each(|stage| self.last_job = Some(stage.publish()));
        let jobs = Rc::make_mut(&mut self.jobs);
        // As in bash, only the latest process substitution can be waited for.
        jobs.pop_if(|last| !is_job && last.number == 0 && last.identity.status.get().is_some());
        if jobs.len() >= 2 * REMEMBERED {
            let mut old = 0..REMEMBERED;
            jobs.retain(|job| old.next().is_none() || job.identity.status.get().is_none());
        }
        let last = || jobs.iter().rfind(|job| job.is_listed()).map_or(0, |job| job.number);
        let number = if is_job { last() + 1 } else { 0 };
        jobs.push(Job {
            number,
            identity: identity.clone(),
            stages,
            command: command.clone(),
            parent: self.identity.id.into(),
            pipe: pipe.unwrap_or_default(),
        });
        if !is_job {
            child.jobs = self.jobs.clone();
        }
        let running = child.run_alone(command.clone());
        let parent = Rc::downgrade(&self.identity);
        let beside = Beside::begin();
        self.spawner.detach(async move {
            running.await;
            drop(beside);
            parent.upgrade().into_iter().for_each(|parent| parent.send(CHILD));
        });
        identity
    }

    pub(super) fn start_job(&mut self, mut command: &Node) {
        // bash applies `!` to the starting of the job, and then forgets that status.
        while let Kind::Not(body) = &command.kind {
            command = body;
        }
        self.has_company = true;
        let mut child = self.fork_beside();
        // With no job control, a job ignores INT and QUIT, and leaves the script's own input alone.
        if !self.controls_jobs() {
            child.identity.ignored.set(child.identity.ignored.get() | bit(INTERRUPT) | bit(QUIT));
            if self.descriptors.get(0).is_some_and(|input| input.address() == self.first_input) {
                child.descriptors.set(0, Some(Stream::of_bytes(Vec::new())));
            }
        }
        if let Kind::Pipeline(stages) = &command.kind {
            child.stages = stages.iter().map(|_| child.identity.child(false)).collect();
            child.subshells -= 1;
        }
        self.start(child, command, None);
        self.status = 0;
    }

    /// Closes the descriptors of a coprocess that has ended, and unsets its variables.
    pub fn reap_coprocess(&mut self) {
        if let Some((name, _, numbers)) = self.coprocess.take_if(|(_, identity, _)| identity.status.get().is_some()) {
            numbers.into_iter().for_each(|number| drop(self.descriptors.set(number, None)));
            for name in [[&name[..], b"_PID"].concat(), name] {
                // A variable that is read-only has said so, and stays.
                let _ = self.unset(&self.resolve(&name), None);
            }
        }
    }

    pub(super) fn start_coprocess(&mut self, name: &[u8], body: &Node) -> Flow {
        let ((its_input, to_it), (from_it, its_output)) = (Stream::pipe(), Stream::pipe());
        self.has_company = true;
        self.reap_coprocess();
        let mut child = self.fork_beside();
        child.descriptors.set(0, Some(its_input));
        child.descriptors.set(1, Some(its_output));
        let identity = self.start(child, body, None);
        // bash numbers all four ends, and then closes the two that are the coprocess's.
        let [reading, first, second, writing] =
            [from_it, Stream::closed(), Stream::closed(), to_it].map(|end| self.open_high(end));
        [first, second].into_iter().for_each(|number| drop(self.descriptors.set(number, None)));
        let (id, numbers) = (identity.id, [reading, writing].map(digits));
        self.coprocess = Some((name.to_vec(), identity, [reading, writing]));
        let named = self.set_list(name, numbers).and_then(|()| self.set(&[name, b"_PID"].concat(), digits(id)));
        self.status = named.is_err().into();
        Ok(())
    }
}
