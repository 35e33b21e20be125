//! Load balancers, and the way from them to their targets.

use driftscope_model::{Kind, Target, Value};

use crate::resources::{actions, lb_target_group_attachment};

view! {
    Balancer in Kind::Balancer {
        id: &'a str,
        state: &'a str,
        state_reason: Option<&'a str>,
        security_groups: Vec<&'a str>,
        enforce_security_group_inbound_rules_on_private_link_traffic: Option<&'a str>,
    }
}

view! {
    /// A listener, or one of its rules.
    Forwarder {
        id: &'a str,
        /// Only a rule has one.
        priority: Option<i64>,
        protocol: &'a Value,
        port: &'a Value,
        default_action: &'a Value,
        action: &'a Value,
    }
}

impl<'a> Forwarder<'a> {
    pub fn actions(self) -> &'a Value {
        if self.action().is_null() {
            self.default_action()
        } else {
            self.action()
        }
    }

    /// The ARN of each target group that it names, with its weight, which may be 0.
    pub fn target_groups(self) -> Vec<(&'a str, i64)> {
        let all = actions::target_groups(self.actions()).into_iter();
        all.map(|(arn, weight)| (arn.text(), weight)).collect()
    }

    pub fn describe(self) -> String {
        match self.priority() {
            Some(priority) => format!("listener rule {priority}"),
            None => format!("listener {} {}", self.protocol(), self.port()),
        }
    }
}

view! {
    TargetGroup in Kind::TargetGroup {
        id: &'a str,
        vpc_id: &'a str,
        port: Option<i64>,
        protocol_version: &'a str,
        balancers: Vec<&'a str>,
        health_check: HealthCheck<'a>,
    }
}

view! {
    HealthCheck {
        interval: Option<i64>,
        unhealthy_threshold: Option<i64>,
    }
}

impl HealthCheck<'_> {
    pub fn seconds_to_fail(self) -> i64 {
        self.interval().unwrap_or(30) * self.unhealthy_threshold().unwrap_or(2)
    }
}

view! {
    LiveTarget in Kind::Targets {
        id: &'a str,
        port: Option<i64>,
        state: &'a str,
        reason: Option<&'a str>,
        reason_in_words: Option<&'a str>,
        availability_zone: Option<&'a str>,
    }
}

impl LiveTarget<'_> {
    pub fn is_healthy(self) -> bool {
        lb_target_group_attachment::is_healthy(self.0)
    }

    pub fn is_registered(self) -> bool {
        lb_target_group_attachment::is_registered(self.0)
    }

    /// It was registered or deregistered a moment ago, so its state tells nothing of its health.
    pub fn is_in_transit(self) -> bool {
        matches!(self.state(), "initial" | "draining")
    }

    /// A target with no port stands for every port.
    pub fn is(self, target: &Target) -> bool {
        self.id() == target.id && (target.port.is_none() || self.port() == target.port)
    }
}
