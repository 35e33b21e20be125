//! Whether a security group's rule lets the world in.

use driftscope_model::{GroupRule, Value};

use crate::compare::Row;

impl Row {
    /// Like [`opens_to_world`](Self::opens_to_world), but not for the web's ports, which another stack may well have opened.
    pub fn exposes_more_than_web(&self) -> bool {
        let is_web = |rule: &Value| {
            rule["from_port"] == rule["to_port"] && matches!(rule["to_port"].int(), Some(80 | 443))
        };
        self.opens_to_world() && !self.member.as_ref().is_some_and(|member| is_web(&member.1))
    }

    /// Whether it is a rule that AWS has, the config does not, and that lets the world in.
    pub fn opens_to_world(&self) -> bool {
        let rule = self
            .member
            .as_ref()
            .filter(|member| member.0.is_null())
            .and_then(|member| GroupRule::from_live(&member.1));
        rule.is_some_and(|rule| rule.opens_to_world())
    }
}
