//! Auto Scaling groups: what they launch from, and their instances.

use aws_sdk_autoscaling::types::{AutoScalingGroup, LaunchConfiguration};
use driftscope_model::kind::FleetKind;
use driftscope_model::{Value, object};

use super::{Listed, Page, Question, every, list, word};

pub async fn read(kind: FleetKind, question: Question<'_>) -> Listed {
    let scaling = &question.connection.scaling;
    let found = match kind {
        FleetKind::Fleet => {
            let request = scaling.describe_auto_scaling_groups().max_records(100);
            let pages = question.pages(
                |token| request.clone().set_next_token(token).send(),
                |reply| Page::of(reply.auto_scaling_groups(), fleet, reply.next_token()),
            );
            pages.await?
        }
        FleetKind::LaunchConfiguration => {
            let request = scaling.describe_launch_configurations().max_records(100);
            let pages = question.pages(
                |token| request.clone().set_next_token(token).send(),
                |reply| {
                    Page::of(
                        reply.launch_configurations(),
                        configuration,
                        reply.next_token(),
                    )
                },
            );
            pages.await?
        }
    };
    every(found)
}

fn fleet(fleet: &AutoScalingGroup) -> Value {
    let mixed = fleet
        .mixed_instances_policy()
        .and_then(|policy| policy.launch_template());
    let overrides = mixed.into_iter().flat_map(|mixed| mixed.overrides());
    let templates = (fleet.launch_template().into_iter())
        .chain(mixed.and_then(|mixed| mixed.launch_template_specification()))
        .chain(overrides.filter_map(|it| it.launch_template_specification()));
    let templates = templates.map(|template| {
        object! { "id" => template.launch_template_id(), "version" => template.version().unwrap_or("$Default") }
    });
    let subnets = fleet.vpc_zone_identifier().unwrap_or("").split(',');
    object! {
        "id" => fleet.auto_scaling_group_arn(),
        "name" => fleet.auto_scaling_group_name(),
        "desired_capacity" => fleet.desired_capacity(),
        "capacity_unit" => fleet.desired_capacity_type(),
        "subnet_ids" => subnets.map(str::trim).filter(|id| !id.is_empty()).collect::<Value>(),
        "target_group_arns" => fleet.target_group_arns(),
        "launch_configuration" => fleet.launch_configuration_name(),
        "templates" => templates.collect::<Value>(),
        "is_mixed" => mixed.is_some(),
        "instances" => list(fleet.instances(), |instance| object! {
            "id" => instance.instance_id(),
            "lifecycle_state" => word(instance.lifecycle_state()),
            "weight" => instance.weighted_capacity(),
            // The documentation has both `Healthy` and `HEALTHY`.
            "health_status" => instance.health_status().map(str::to_lowercase),
        }),
    }
}

fn configuration(configuration: &LaunchConfiguration) -> Value {
    object! {
        "id" => configuration.launch_configuration_name(),
        "security_groups" => configuration.security_groups(),
    }
}
