//! Whether a security group's rule lets the world in.

use driftscope_model::{Direction, GroupRule, Value};
use ipnet::IpNet;

use crate::compare::Row;

/// Whether the rule admits everyone, or a share of the internet larger than anyone's own network, such as `0.0.0.0/1`.
pub fn admits_world(rule: &GroupRule) -> bool {
    let is_vast = rule.peer.network().is_some_and(|network| match network {
        // From 224 on, and from fc00 on, no address is a public source.
        IpNet::V4(range) => range.prefix_len() < 8 && range.network().octets()[0] < 224,
        IpNet::V6(range) => range.prefix_len() < 16 && range.network().segments()[0] < 0xfc00,
    });
    rule.opens_to_world() || rule.direction == Direction::Ingress && is_vast
}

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
        rule.is_some_and(|rule| admits_world(&rule))
    }
}
