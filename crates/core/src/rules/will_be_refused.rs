use driftscope_model::{Kind, Read};
use driftscope_terraform::{Action, Resource};

use super::{Case, Context, Finding, GivesWay, InMigration, Remedy, Rule, Severity, Types};

pub const RULE: Rule = Rule {
    code: "will-be-refused",
    title: "AWS will refuse the change, or a guard will not hold",
    explanation: "A protected instance or balancer cannot be deleted, and turning the protection off in the same plan does not help. \
        Providers from 4.16 to 6.7 instead switch an instance's protection off and destroy it, so the verdict depends on the version in \
        the lock file. A volume cannot shrink, and cannot be modified while an earlier modification is still running.",
    silent: "The update is in place, the protection is already off, or the volume only grows.",
    advice: "Turn the protection off in an apply of its own, if the delete is meant.",
    in_migration: InMigration::BlocksItsChange,
    asks_who: false,
    gives_way: GivesWay::Never,
    cases: &[Case {
        on: Types::Any,
        check,
    }],
};

fn check(context: &Context, resource: &Resource) -> Read<Vec<Finding>> {
    let Some(change) = context
        .change(resource)
        .filter(|_| context.live(resource).is_map())
    else {
        return Ok(Vec::new());
    };
    let (reader, live) = (context.reader(resource), context.live(resource));
    let finding = |argument: &str, summary: &str| {
        context.finding(&RULE, resource, argument, Severity::Error, summary)
    };
    let mut findings = Vec::new();
    match (resource.type_name(), change.action) {
        ("aws_instance", action)
            if action.destroys()
                && reader
                    .value(
                        Kind::InstanceAttribute,
                        &format!("{}/disable_api_termination", resource.id()),
                    )?
                    .is_true() =>
        {
            let version = &context.stack.provider_version;
            let is_overridden = (vec![4, 16]..vec![6, 8]).contains(version)
                || change.before["force_destroy"].is_true();
            let summary = match () {
                () if is_overridden => {
                    "the instance is protected, but this provider switches the protection off and destroys it"
                }
                () if version.is_empty() => {
                    "the instance is protected: the apply fails, or with a provider from 4.16 to 6.7 destroys it regardless"
                }
                () => "the instance is protected from termination, so the apply fails",
            };
            let locked = context
                .stack
                .config
                .provider_version()
                .map(|version| format!("the lock file has provider {version}"));
            findings.push(
                finding("disable_api_termination", summary)
                    .evidence(locked)
                    .explains(""),
            );
        }
        ("aws_lb", action) if action.destroys() && live["enable_deletion_protection"].is_true() => {
            findings.push(
                finding(
                    "enable_deletion_protection",
                    "the balancer is protected from deletion, so the apply fails",
                )
                .explains(""),
            );
        }
        ("aws_ebs_volume" | "aws_instance", Action::Update) => {
            let sizes = context.comparison(resource).differences().filter(|row| {
                matches!(
                    row.label().as_str(),
                    "size" | "root_block_device.volume_size"
                )
            });
            for row in sizes.filter(|row| {
                row.wanted()
                    .and_then(|size| size.int())
                    .zip(row.actual().int())
                    .is_some_and(|(wanted, actual)| wanted < actual)
            }) {
                let summary = format!(
                    "a volume cannot shrink from {} to {} GiB, so the apply fails",
                    row.actual(),
                    row.wanted().cloned().unwrap_or_default()
                );
                findings.push(
                    finding(row.attribute(), &summary)
                        .advice("Raise the size in the code.")
                        .explains(row.attribute())
                        .remedy(Remedy::AdoptValues),
                );
            }
            if findings.is_empty()
                && resource.type_name() == "aws_ebs_volume"
                && change
                    .changed_attributes()
                    .any(|name| matches!(name, "size" | "type" | "iops" | "throughput"))
            {
                let mut earlier = reader.list(Kind::VolumeChanges, resource.id())?.iter();
                if let Some(running) = earlier
                    .find(|earlier| matches!(earlier["state"].text(), "modifying" | "optimizing"))
                {
                    let summary = format!(
                        "an earlier modification is still {}, so AWS refuses another",
                        running["state"]
                    );
                    findings.push(finding("", &summary).advice("Wait for it to finish. If the apply has already failed, refresh: state keeps the value that was refused."));
                }
            }
        }
        _ => {}
    }
    Ok(findings)
}
