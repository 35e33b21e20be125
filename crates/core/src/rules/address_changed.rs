use driftscope_model::text::listed;
use driftscope_model::{Read, Value};
use driftscope_terraform::{Action, Resource};

use super::chain::noun;
use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};
use crate::resources::{self, security_group};

pub const RULE: Rule = Rule {
    code: "address-changed",
    title: "Only the address changed, and the apply destroys the object",
    explanation: "Terraform knows an object by its address. After a rename, a move into a module, a switch from `count` to `for_each`, or \
        the removal of a list item that shifts later indexes, it destroys the object and creates the same one again. The same happens \
        when rules move to the `aws_vpc_security_group_*_rule` types, which `moved` cannot cover.",
    silent: "A `moved` block or an import covers it, or the new resource differs in something that cannot change in place.",
    advice: "Add a `moved` block.",
    in_migration: InMigration::NeedsEdit,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

/// Comparing every old object with every new one stops being cheap past this many pairs.
const MOST_PAIRS: usize = 250_000;

/// An object that is destroyed, and the new addresses that describe it.
#[derive(PartialEq)]
pub struct Rename {
    pub from: String,
    pub to: Vec<String>,
}

/// What an unknown value comes to, if it is an attribute of a resource that is itself just moving.
fn after_moves<'a>(context: &Context<'a>, value: &Value, moves: &[Rename]) -> Option<&'a Value> {
    let Value::Unknown(reference) = value else {
        return None;
    };
    let (address, attribute) = reference.rsplit_once('.')?;
    let mut sources = moves.iter().filter(|moved| moved.to == [address]);
    let only = sources.next().filter(|_| sources.next().is_none())?;
    Some(&context.stack.resource(&only.from)?.state()[attribute])
}

/// Whether the new resource describes the old object. With `strict`, tags and other changeable arguments count too.
fn describes(
    context: &Context,
    new: &Resource,
    old: &Resource,
    moves: &[Rename],
    strict: bool,
) -> bool {
    let Some((before, after)) = context
        .change(old)
        .map(|change| &change.before)
        .zip(context.change(new).map(|change| &change.after))
    else {
        return false;
    };
    let fixed = resources::type_named(new.type_name()).map_or(&[][..], |known| known.replaces);
    let is_named = ["name", "cluster_id", "replication_group_id", "cidr_block"]
        .iter()
        .any(|name| fixed.contains(name) && after[*name].some_text().is_some());
    let mut compared = 0;
    let agrees = after.entries().iter().all(|(name, value)| {
        let (name, is_fixed) = (name.as_str(), fixed.contains(&name.as_str()));
        if value.has_unknown() {
            let is_same = after_moves(context, &new.arguments()[name], moves)
                .map(|value| value.same(&before[name]));
            compared += usize::from(is_same == Some(true) && !before[name].is_blank());
            return if is_fixed && new.sets(name) {
                is_same == Some(true)
            } else {
                !strict || is_same != Some(false)
            };
        }
        let is_plain = !value.any(&Value::is_map)
            && !name.starts_with("tags")
            && (new.sets(name) || new.declared.is_none() && !value.is_null());
        let counts = is_fixed && !value.is_null()
            || is_plain && !is_named
            || strict && new.sets(name) && (is_plain || name == "tags");
        compared += usize::from(counts && !value.is_blank());
        !counts || value.same(&before[name])
    });
    agrees && (compared > 0 || is_namesake(new, old))
}

/// Whether only the modules around them differ.
fn is_namesake(new: &Resource, old: &Resource) -> bool {
    (&new.address.name, &new.address.key) == (&old.address.name, &old.address.key)
}

pub(super) fn detect(context: &Context) -> Vec<Rename> {
    let with = |test: fn(Action) -> bool| {
        context
            .stack
            .resources
            .iter()
            .filter(|resource| test(context.action(resource)) && !resource.is_deposed())
            .collect::<Vec<_>>()
    };
    let (doomed, created) = (with(Action::destroys), with(Action::creates));
    let mut moves: Vec<Rename> = Vec::new();
    // A move can explain the unknown ids of those that depend on it, so this goes round until nothing is new.
    for _ in (0..12).filter(|_| doomed.len() * created.len() <= MOST_PAIRS) {
        let candidates = |old: &Resource| {
            let is_possible = |new: &&&Resource| {
                let is_shift = new.address.without_key() == old.address.without_key()
                    && new.address.key != old.address.key;
                let is_fresh = context.action(old) == Action::Delete && new.stored.is_none();
                new.type_name() == old.type_name()
                    && new.scope == old.scope
                    && (is_fresh || is_shift && context.action(new).replaces())
            };
            let matching = |strict| {
                created
                    .iter()
                    .filter(is_possible)
                    .filter(|new| describes(context, new, old, &moves, strict))
                    .collect::<Vec<_>>()
            };
            let mut alike = Some(matching(true))
                .filter(|exact| !exact.is_empty())
                .unwrap_or_else(|| matching(false));
            if alike.iter().any(|new| is_namesake(new, old)) {
                alike.retain(|new| is_namesake(new, old));
            }
            alike
                .into_iter()
                .map(|new| new.label.clone())
                .collect::<Vec<_>>()
        };
        let found: Vec<_> = doomed
            .iter()
            .map(|old| Rename {
                from: old.label.clone(),
                to: candidates(old),
            })
            .filter(|moved| !moved.to.is_empty())
            .collect();
        let settled = found == moves;
        moves = found;
        if settled {
            break;
        }
    }
    moves
}

fn check(context: &Context, old: &Resource) -> Read<Vec<Finding>> {
    if !context.action(old).destroys() {
        return Ok(Vec::new());
    }
    let Some(moved) = context.moves().iter().find(|moved| moved.from == old.label) else {
        return Ok(retyped(context, old));
    };
    let summary = format!(
        "the apply destroys this {} and creates the same one as {}",
        noun(old),
        moved.to.join(" or ")
    );
    let finding = context
        .finding(&RULE, old, "", Severity::Error, summary)
        .explains("");
    let is_contested = context
        .moves()
        .iter()
        .any(|other| other.from != moved.from && other.to.iter().any(|to| moved.to.contains(to)));
    let (Some(new), 1, false) = (
        context.stack.resource(&moved.to[0]),
        moved.to.len(),
        is_contested,
    ) else {
        return Ok(vec![finding.why(
            "Several resources look alike, so which became which is for you to say.",
        )]);
    };
    let finding = Finding {
        place: context.stack.place_of(new, ""),
        ..finding
    };
    let pair = |moved: &Rename| {
        Some((
            context.stack.resource(&moved.from)?.address.clone(),
            context.stack.resource(&moved.to[0])?.address.clone(),
        ))
    };
    Ok(vec![if new.stored.is_some() {
        let siblings = context
            .moves()
            .iter()
            .filter_map(pair)
            .filter(|(from, _)| from.without_key() == old.address.without_key());
        let finding = finding
            .why("`count` knows objects by position, and an earlier item was removed or added.");
        finding
            .advice("Key the resource with `for_each`, or rename it, and add `moved` blocks.")
            .remedy(Remedy::Reindex(siblings.collect()))
    } else {
        finding.remedy(Remedy::Move(pair(moved).into_iter().collect()))
    }])
}

fn retyped(context: &Context, old: &Resource) -> Vec<Finding> {
    if old.type_name() != "aws_security_group_rule" || context.action(old) != Action::Delete {
        return Vec::new();
    }
    let atoms = security_group::standalone_rules(context.stack, old, old.state()).atoms();
    let recreates = |new: &&Resource| {
        let wanted = || security_group::standalone_rules(context.stack, new, &new.wanted()).atoms();
        new.type_name() != old.type_name()
            && context.action(new) == Action::Create
            && wanted().iter().any(|rule| atoms.contains(rule))
    };
    let new: Vec<_> = security_group::rule_resources(context.stack)
        .filter(recreates)
        .map(|new| &new.label)
        .collect();
    let finding = context.finding(
        &RULE,
        old,
        "",
        Severity::Error,
        format!(
            "the apply revokes this rule and creates it again as {}",
            listed(&new)
        ),
    );
    let finding = finding
        .why("The type changed, which `moved` cannot cover.")
        .advice("Forget the old resource with a `removed` block, and import each rule.");
    (!new.is_empty())
        .then(|| finding.explains("").remedy(Remedy::ImportRules))
        .into_iter()
        .collect()
}
