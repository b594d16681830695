//! Defines functions and calls them.

use super::traps::{DEBUG, ERR, RETURN};
use crate::options::{ALLEXPORT, EXTDEBUG};
use crate::state::{Defined, Flow, Frame, Shell, Stop, abort};
use crate::syntax::{Function, Node};
use crate::text::{Bytes, Text, number};
use crate::variables::{EXPORTED, READONLY, TRACED};
use futures_util::future::LocalBoxFuture;
use std::rc::Rc;

impl Shell {
    pub fn define(&mut self, function: &Rc<Function>) -> Flow {
        let (name, origin) = (&function.name, self.origin());
        let flags = self.functions.get(name).map_or(0, |defined| defined.flags)
            | if self.has(ALLEXPORT) { EXPORTED } else { 0 };
        if name.iter().any(|byte| b"$'\"\\`".contains(byte)) {
            return Err(self.not_a_name(name));
        } else if flags & READONLY != 0 {
            return Err(self.fail_on(name, "readonly function"));
        }
        Rc::make_mut(&mut self.functions).insert(name.clone(), Defined { function: function.clone(), origin, flags });
        Ok(())
    }

    pub fn call<'a>(&'a mut self, defined: Defined, arguments: &'a [Bytes]) -> LocalBoxFuture<'a, Flow<i32>> {
        Box::pin(async move {
            let Defined { function, origin, flags } = defined;
            if let Some(most @ 1..) = self.text("FUNCNEST").and_then(|text| number(&text))
                && self.frames.iter().filter(|frame| frame.is_function).count() as i64 >= most
            {
                return Err(abort(
                    self.fail_on(&function.name, format_args!("maximum function nesting level exceeded ({most})")),
                ));
            }
            self.enter_call()?;
            let arguments: Rc<Vec<_>> = Rc::new(arguments.iter().cloned().map(Text::new).collect());
            self.frames.push(Rc::new(Frame {
                name: function.name.clone(),
                origin,
                called_at: self.line,
                is_function: true,
                arguments: self.has(EXTDEBUG).then(|| arguments.clone()),
            }));
            self.variables.push_function();
            let outer = (std::mem::replace(&mut self.arguments, arguments), std::mem::take(&mut self.loops), self.line);
            let in_debug = self.traps.is_running(DEBUG);
            let (trap_status, option_offset) = (self.traps.status, self.option_offset);
            self.traps.status.take_if(|_| in_debug);
            let suspended = [DEBUG, ERR, RETURN].map(|event| {
                (event, if flags & TRACED == 0 || event == ERR { self.suspend_trap(event) } else { None })
            });
            let outcome = self.run_body(&function.body).await;
            suspended.into_iter().for_each(|(event, action)| self.resume_trap(event, action));
            self.traps.status = trap_status;
            (self.arguments, self.loops, self.line) = outer;
            if self.variables.get(b"OPTIND").is_some_and(|index| index.level == self.variables.level()) {
                self.option_offset = option_offset;
            }
            if let Some(options) = self.variables.pop_scope() {
                self.options.copy_flags(options);
            }
            self.frames.pop();
            self.calls -= 1;
            outcome
        })
    }

    async fn run_body(&mut self, body: &Node) -> Flow<i32> {
        if self.traps.has(DEBUG) {
            self.line = body.line;
            self.run_trap(DEBUG).await?;
        }
        let status = match self.execute(body).await {
            Ok(()) => {
                self.line = body.line;
                self.status
            }
            Err(Stop::Return(status)) => status,
            Err(stop) => return Box::pin(self.leaving(Err(stop))).await,
        };
        match self.traps.has(RETURN) && !self.traps.is_running(DEBUG) {
            true => self.run_return_trap(status).await,
            false => Ok(status),
        }
    }

    pub async fn run_return_trap(&mut self, status: i32) -> Flow<i32> {
        match self.run_trap(RETURN).await {
            Ok(_) => Ok(status),
            Err(Stop::Return(status)) => Ok(status),
            Err(stop) => Err(stop),
        }
    }
}
