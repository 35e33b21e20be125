//! Writes `import` blocks, and for a stray member its resource too.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail, ensure};
use driftscope_model::{GroupRule, Map, Value, object, text};
use driftscope_terraform::{Action, Resource};

use super::audience::EditReach;
use super::{append, block_text, literal, needs_terraform};
use crate::compare::Row;
use crate::fix::Draft;
use crate::resources::route;
use crate::resources::security_group::{rule_resources, standalone_rules};
use crate::rules::Context;
use crate::topology;
use crate::views::{Forwarder, ListenerAction, LiveRule, LiveTarget};

const WHY: &str = "The next apply then takes the object into state, and changes nothing about it.";

/// The older type of rule resource. One of them can stand for several of AWS's rules.
const OLD_RULE_TYPE: &str = "aws_security_group_rule";

/// What keeps new blocks to the environment whose ids they hold. Any other would take the objects over, and destroy them.
struct Confinement {
    /// The quoted name of the workspace, where there may be others.
    workspace: Option<String>,
    can_guard_imports: bool,
    /// Whether the workspace is all that tells environments apart.
    workspace_suffices: bool,
}

impl Confinement {
    fn of(draft: &Draft) -> Self {
        let code = draft.code();
        let audience = code.audience();
        let version = draft.context.stack.terraform_version();
        Self {
            workspace: audience.workspace().map(text::hcl_string),
            // `for_each` came to `import` with 1.7, and 1.10.0 refuses it for a resource with one instance.
            can_guard_imports: version[..] >= [1, 7][..] && version != [1, 10, 0],
            workspace_suffices: audience.is_told_apart_by_workspace(),
        }
    }

    fn count(&self) -> Option<String> {
        let workspace = self.workspace.as_ref()?;
        Some(format!("terraform.workspace == {workspace} ? 1 : 0"))
    }

    fn import_block(&self, resource: &Resource, address: &str, id: &str) -> String {
        let id = if resource.sets("region") {
            format!("{id}@{}", resource.scope.region)
        } else {
            id.to_owned()
        };
        let mut arguments = Vec::new();
        if let Some(workspace) = &self.workspace
            && self.can_guard_imports
        {
            let keys = format!("toset(terraform.workspace == {workspace} ? [{workspace}] : [])");
            arguments.push(("for_each", keys));
        }
        arguments.extend([("to", address.to_owned()), ("id", literal(&id.into()))]);
        block_text("import", &arguments, &Value::Null)
    }

    fn effect_of_resource(&self) -> EditReach {
        if self.workspace_suffices {
            EditReach::Confined
        } else {
            EditReach::Changing
        }
    }

    /// Where the import cannot be confined, the draft says what follows from that.
    fn effect_of_import(&self, draft: &mut Draft) -> EditReach {
        if self.workspace_suffices && self.can_guard_imports {
            return EditReach::Confined;
        }
        if draft.code().audience().has_other_environments() {
            draft.note(
                "The import cannot be limited to this environment. Apply it here and take the import block out before \
                 another is planned, which would fail, or take the object over and destroy it.",
            );
        }
        EditReach::Changing
    }
}

pub fn object(draft: &mut Draft, resource: &Resource, id: &str) -> Result<()> {
    needs_terraform(draft.context.stack, [1, 5], "an import block")?;
    ensure!(
        resource.stored.is_none(),
        "state still has another object at this address"
    );
    let confinement = Confinement::of(draft);
    let effect = confinement.effect_of_import(draft);
    append(
        draft,
        &resource.address,
        &confinement.import_block(resource, &resource.label, id),
        effect,
        &format!("Import {id} as {}", resource.label),
        WHY,
    )
}

fn only(object: &Value, names: &[&str]) -> Value {
    names
        .iter()
        .map(|name| ((*name).to_owned(), object[*name].clone()))
        .collect::<Map>()
        .into()
}

/// The resource that would manage a stray member.
struct ImportedMember {
    type_name: String,
    /// The argument that names what it hangs on.
    parent_argument: &'static str,
    /// `None` if it is adopted without an import.
    import_id: Option<String>,
    arguments: Value,
}

impl ImportedMember {
    fn group_rule(direction: &str, live: &Value) -> Result<Self> {
        let LiveRule { rule, id, .. } = LiveRule::of(live).context("the rule cannot be read")?;
        let mut names = vec!["ip_protocol", "description", "tags", rule.peer.argument()];
        if rule.protocol != "-1" {
            names.extend(["from_port", "to_port"]);
        }
        Ok(Self {
            type_name: format!("aws_vpc_security_group_{direction}_rule"),
            parent_argument: "security_group_id",
            import_id: Some(id),
            arguments: only(live, &names),
        })
    }

    fn route(table: &Resource, live: &Value) -> Result<Self> {
        let target = route::TARGETS
            .into_iter()
            .find(|name| !live[*name].is_blank())
            .context("the route has no target")?;
        let names = [
            "destination_cidr_block",
            "destination_ipv6_cidr_block",
            "destination_prefix_list_id",
            target,
        ];
        Ok(Self {
            type_name: "aws_route".to_owned(),
            parent_argument: "route_table_id",
            import_id: Some(format!("{}_{}", table.id(), route::destination(live))),
            arguments: only(live, &names),
        })
    }

    fn target(target: LiveTarget) -> Self {
        Self {
            type_name: "aws_lb_target_group_attachment".to_owned(),
            parent_argument: "target_group_arn",
            // Registering a target twice is harmless, and most providers cannot import one.
            import_id: None,
            arguments: object! { "target_id" => target.id(), "port" => target.port() },
        }
    }

    fn listener_rule(rule: Forwarder) -> Result<Self> {
        let mut actions = Vec::new();
        for live in rule.action().items() {
            let action = ListenerAction(live);
            ensure!(
                action.authenticate_oidc().is_blank(),
                "AWS does not give out the rule's client secret"
            );
            // AWS reports a single target group in both forms, and the code needs one.
            let mut written = live.clone();
            written.remove(match action.target_group_arn() {
                Some(_) => "forward",
                None => "target_group_arn",
            });
            actions.push(written);
        }
        let mut arguments = only(rule.0, &["priority", "condition", "transform"]);
        arguments.set("action", Value::from_iter(actions));
        Ok(Self {
            type_name: "aws_lb_listener_rule".to_owned(),
            parent_argument: "listener_arn",
            import_id: Some(rule.id().to_owned()),
            arguments,
        })
    }
}

pub fn member(draft: &mut Draft, parent: &Resource, row: &Row) -> Result<()> {
    needs_terraform(draft.context.stack, [1, 5], "an import block")?;
    let live = &row.member.as_ref().context("it is not a member")?.1;
    let ImportedMember {
        type_name,
        parent_argument,
        import_id,
        mut arguments,
    } = match row.attribute() {
        direction @ ("ingress" | "egress") => ImportedMember::group_rule(direction, live)?,
        "route" => ImportedMember::route(parent, live)?,
        "target" => ImportedMember::target(LiveTarget(live)),
        "rule" => ImportedMember::listener_rule(Forwarder(live))?,
        other => bail!("a {other} cannot be imported"),
    };
    let provider = parent
        .declared
        .as_ref()
        .map_or("aws", |declared| &declared.provider);
    ensure!(
        provider.starts_with("aws"),
        "its provider is configured inside a module"
    );
    let confinement = Confinement::of(draft);
    let count = confinement.count();
    let key = if count.is_some() { "[0]" } else { "" };
    let mut written = Vec::from_iter(count.map(|count| ("count", count)));
    if provider != "aws" {
        written.push(("provider", provider.to_owned()));
    }
    // The new block goes in the root module, which cannot refer to the resources of others.
    if parent.address.modules.is_empty() && parent.declared.is_some() {
        written.push((parent_argument, format!("{}.id", parent.label)));
    } else {
        written.push((parent_argument, literal(&parent.id().into())));
    }
    if parent.sets("region") {
        arguments.set("region", &*parent.scope.region);
    }
    let digest = text::digest(row.path.join(" "));
    let name = format!("{}_{}", parent.address.name, &digest[..6]);
    let header = format!("resource \"{type_name}\" \"{name}\"");
    let mut blocks = vec![block_text(&header, &written, &arguments)];
    let effect = match import_id {
        Some(id) => {
            let address = format!("{type_name}.{name}{key}");
            blocks.push(confinement.import_block(parent, &address, &id));
            confinement.effect_of_import(draft)
        }
        None => confinement.effect_of_resource(),
    };
    append(
        draft,
        &parent.address,
        &blocks.join("\n"),
        effect,
        &format!("Adopt {} {}", row.label(), row.actual()),
        WHY,
    )
}

/// A rule that AWS has and a new resource would create.
struct Handover<'a> {
    live: LiveRule,
    new: &'a Resource,
    /// The resource that has it in state, and is to be deleted.
    old: Option<&'a Resource>,
}

fn handovers<'a>(context: &Context<'a>) -> Result<Vec<Handover<'a>>> {
    let stack = context.stack;
    let mut handovers = Vec::new();
    for new in rule_resources(stack) {
        let is_created = context.action(new) == Action::Create && new.stored.is_none();
        if new.type_name() == OLD_RULE_TYPE || !is_created {
            continue;
        }
        let rule = standalone_rules(stack, new, &new.wanted()).atoms().pop();
        let Some(rule) = rule.filter(|rule| rule.group.starts_with("sg-")) else {
            continue;
        };
        let old = context.rule_owner(&rule);
        let is_free = old.is_none_or(|old| {
            old.type_name() == OLD_RULE_TYPE && context.action(old) == Action::Delete
        });
        if let Some(live) = topology::live_rule(&context.reader(new), &rule)?
            && is_free
        {
            handovers.push(Handover { live, new, old });
        }
    }
    Ok(handovers)
}

/// Imports every live rule that a new rule resource would create, and forgets the old resources. Returns all of those.
pub fn rules<'a>(draft: &mut Draft<'a>) -> Result<Vec<&'a Resource>> {
    let stack = draft.context.stack;
    let handovers = handovers(draft.context)?;
    let first = handovers.first().context("no rule is left to import")?.new;
    let old_blocks: BTreeSet<_> = handovers
        .iter()
        .filter_map(|handover| Some(handover.old?.address.block()))
        .collect();
    // `import` came with Terraform 1.5, and `removed` with 1.7.
    let version = if old_blocks.is_empty() {
        [1, 5]
    } else {
        [1, 7]
    };
    needs_terraform(stack, version, "this import")?;

    let confinement = Confinement::of(draft);
    let mut effect = confinement.effect_of_import(draft);
    if !old_blocks.is_empty() && draft.code().audience().has_other_environments() {
        effect = EditReach::Changing;
        draft.note(
            "A removed block holds in every environment, so each of the others must import its own rules before its next apply.",
        );
    }
    let mut blocks = Vec::new();
    let mut affected = Vec::new();
    let mut carried: BTreeSet<&GroupRule> = BTreeSet::new();
    for Handover { live, new, .. } in &handovers {
        blocks.push(confinement.import_block(new, &new.label, &live.id));
        affected.push(*new);
        carried.insert(&live.rule);
    }
    for old in stack.of_type(OLD_RULE_TYPE) {
        let block = old.address.block();
        if !old_blocks.contains(&block) {
            continue;
        }
        ensure!(
            stack.block_of(old).is_none(),
            "{block} is still declared, so it cannot be forgotten in part"
        );
        for rule in standalone_rules(stack, old, old.state()).atoms() {
            if !carried.contains(&rule) {
                draft.note(format!(
                    "{rule} in {} has no new resource. It stays in force, as a stray member.",
                    rule.group
                ));
            }
        }
        affected.push(old);
    }
    for old in &old_blocks {
        blocks.push(format!(
            "removed {{\n  from = {old}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}\n"
        ));
    }
    append(
        draft,
        &first.address,
        &blocks.join("\n"),
        effect,
        &format!("Import {}", text::count(handovers.len(), "existing rule")),
        "No rule is then revoked or created.",
    )?;
    Ok(affected)
}
