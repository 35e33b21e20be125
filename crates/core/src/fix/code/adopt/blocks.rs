//! Adopts what AWS has as a new nested block.

use anyhow::{Context as _, Result, bail};
use driftscope_model::{Peer, Value, object};
use driftscope_terraform::{Resource, Stack};

use crate::compare::Row;
use crate::fix::code::{FileEdit, add_nested, block_text, editable, literal};
use crate::views::LiveRule;

pub(super) fn added(stack: &Stack, resource: &Resource, row: &Row) -> Result<FileEdit> {
    if let Some(member) = &row.member {
        return inline_rule(stack, resource, row, &member.1);
    }
    let (block, _) = editable(stack, resource)?;
    match &row.path[..] {
        [kind, name]
            if kind == "parameter"
                && !row.actual().is_null()
                && !resource.arguments()["parameter"].has_unknown() =>
        {
            let arguments = [
                ("name", literal(&name.into())),
                ("value", literal(row.actual())),
            ];
            add_nested(
                stack,
                block,
                kind,
                &block_text(kind, &arguments, &Value::Null),
            )
        }
        _ => bail!(
            "change {} at {} by hand",
            row.label(),
            block.place_of(row.attribute()).unwrap_or(&block.place)
        ),
    }
}

/// Adds an `ingress` or `egress` block for a rule that only AWS has.
fn inline_rule(stack: &Stack, resource: &Resource, row: &Row, live: &Value) -> Result<FileEdit> {
    let (block, _) = editable(stack, resource)?;
    let is_addition =
        row.wanted().is_some_and(Value::is_null) && block.body.attribute(row.attribute()).is_none();
    let rule = if is_addition {
        LiveRule::of(live)
    } else {
        None
    };
    let LiveRule {
        rule, description, ..
    } = rule.with_context(|| {
        format!(
            "change the {} at {} by hand",
            row.attribute(),
            block.place_of(row.attribute()).unwrap_or(&block.place)
        )
    })?;
    let (name, peer) = match &rule.peer {
        Peer::Group(id) if *id == rule.group => ("self", true.into()),
        Peer::Group(id) => ("security_groups", Value::from_iter([id])),
        Peer::PrefixList(id) => ("prefix_list_ids", Value::from_iter([id])),
        Peer::Range(range) if range.contains(':') => {
            ("ipv6_cidr_blocks", Value::from_iter([range]))
        }
        Peer::Range(range) => ("cidr_blocks", Value::from_iter([range])),
    };
    let port = |port: i64| {
        if rule.protocol.starts_with("icmp") {
            port
        } else {
            port.max(0)
        }
    };
    let values = object! {
        "from_port" => port(rule.from),
        "to_port" => port(rule.to),
        "protocol" => &rule.protocol,
        name => peer,
        "description" => description
    };
    let text = block_text(row.attribute(), &[], &values);
    add_nested(stack, block, row.attribute(), &text)
}
