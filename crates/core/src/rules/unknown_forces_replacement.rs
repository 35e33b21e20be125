use driftscope_model::text::listed;
use driftscope_model::{Read, address};
use driftscope_terraform::{Action, Resource};

use super::chain::{noun, source_of, way_to_unknown};
use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};

pub const RULE: Rule = Rule {
    code: "unknown-forces-replacement",
    title: "The resource is replaced only because a value is unknown",
    explanation: "An argument that cannot change in place is unknown when the plan is made, so Terraform assumes the worst, although the \
        value will turn out the same. Before Terraform 1.6, `try()` returns unknown if anything at all in the value that it reads is. A \
        module's `depends_on` defers its data sources. A volume may take its zone from an instance that is being replaced, and a network \
        balancer may be given a group that does not exist yet.",
    silent: "The value really changes, or is the id of something that really is replaced.",
    advice: "Take the value from something that is known when the plan is made.",
    in_migration: InMigration::NeedsEdit,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = resource
        .change
        .as_ref()
        .filter(|change| change.action.replaces())
    else {
        return Ok(Vec::new());
    };
    let forced = change.forced_by();
    let Some(argument) = forced
        .first()
        .filter(|_| forced.iter().all(|name| change.after[*name].has_unknown()))
    else {
        return Ok(Vec::new());
    };
    let way = way_to_unknown(resource, argument).unwrap_or_default();
    let (source, attribute) = source_of(&way).unwrap_or_default();
    let source_resource = context.stack.resource(source);
    let mut changes = context
        .stack
        .inputs
        .plan
        .iter()
        .flat_map(|plan| &plan.changes);
    let deferred = changes.find(|data| {
        data.action == Action::Read
            && address::is_within(&data.address.to_string(), source)
            && !source.is_empty()
    });
    let stays_the_same = forced.iter().all(|name| {
        resource.arguments()[*name].is_null()
            || resource.arguments()[*name].same(&change.before[*name])
    });

    let summary = format!(
        "the {} is replaced only because {} unknown",
        noun(resource),
        listed(&forced) + if forced.len() == 1 { " is" } else { " are" }
    );
    let finding = context
        .finding(&RULE, resource, argument, Severity::Error, summary)
        .caused_by(source_resource);
    let finding = if way.iter().any(|step| step.calls("try"))
        && stays_the_same
        && context.stack.terraform_version() < vec![1, 6]
    {
        let why = format!(
            "Before Terraform 1.6, try() gives up on a value with any unknown part. Here that part is {source}.{attribute}, which {argument} does not use."
        );
        finding
            .why(why)
            .advice("Write `lookup()` for `try()`, or use Terraform 1.6 or later.")
            .remedy(Remedy::TryToLookup)
    } else if let Some(data) =
        deferred.filter(|data| data.reason == "read_because_dependency_pending")
    {
        let modules = &data.address.modules;
        let call = (0..modules.len()).find_map(|depth| {
            context
                .stack
                .config
                .module_of(&modules[..depth])?
                .block(&format!("module.{}", modules[depth].0))?
                .body
                .attribute("depends_on")
        });
        let own = context
            .stack
            .config
            .block_of(&data.address)
            .and_then(|block| block.body.attribute("depends_on"));
        let finding = finding.evidence(
            own.or(call)
                .map(|depends_on| context.quote(&depends_on.place)),
        );
        finding
            .why(format!("{source} is not read until the apply, because something that it depends on changes."))
            .advice("Remove the `depends_on`, and pass the value in as an input.")
    } else if attribute == "availability_zone"
        && source_resource
            .and_then(|source| source.change.as_ref())
            .is_some_and(|source| source.action.replaces() && !source.changes("subnet_id"))
    {
        finding
            .why(format!("It takes its zone from {source}, which is replaced in the same subnet. Its data would be lost."))
            .advice("Take the zone from the subnet.")
    } else if resource.type_name() == "aws_lb"
        && forced == ["security_groups"]
        && !context.live(resource)["security_groups"].is_blank()
    {
        finding
            .why("The provider reads an unknown list of groups as empty, and a network balancer cannot go to none.")
            .advice("Create the new group in an earlier apply, or upgrade the provider.")
    } else {
        return Ok(Vec::new());
    };
    let chain = context.chain(resource);
    Ok(vec![Finding { chain, ..finding }])
}
