use super::{Context, Finding, Remedy, Rule, Severity};
use crate::model::Read;
use crate::model::text::listed;
use crate::terraform::Resource;

pub const RULE: Rule = Rule {
    code: "avoidable-replacement",
    title: "A change of groups replaces the instance, though EC2 can make it in place",
    explanation: "Any change to an instance's `security_groups` forces its replacement. The argument dates from EC2-Classic. In a VPC, \
        the default one included, `vpc_security_group_ids` changes the groups of the running instance.",
    silent: "The names match AWS, or the argument is only in state. Ids that match AWS are `perpetual-diff`.",
    advice: "Use `vpc_security_group_ids` with the groups' ids. No subnet needs adding.",
    check,
};

fn check(context: &Context, instance: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = context.change(instance).filter(|_| instance.kind() == "aws_instance") else { return Ok(Vec::new()) };
    let (forced, live) = (change.forced_by(), context.live(instance));
    if !forced.contains(&"security_groups")
        || live["vpc_id"].is_blank()
        || change.after["security_groups"].same(&live["vpc_security_group_ids"])
    {
        return Ok(Vec::new());
    }
    let finding = context.finding(
        &RULE,
        instance,
        "security_groups",
        Severity::Error,
        "the change to security_groups destroys the instance, though EC2 can change groups in place",
    );
    let others: Vec<_> = forced.into_iter().filter(|name| *name != "security_groups").collect();
    let mut finding = finding
        .evidence([format!("{} is in {}", instance.id(), live["vpc_id"])])
        .explains("security_groups")
        .remedy(Remedy::UseGroupIds);
    finding.why.extend(
        (!others.is_empty()).then(|| format!("It is replaced for {} too, so this edit alone does not save it.", listed(others))),
    );
    Ok(vec![Finding { chain: context.chain(instance), ..finding }])
}
