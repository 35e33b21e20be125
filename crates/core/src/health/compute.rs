//! Instances, fleets and services.

use driftscope_model::text::{count, listed};
use driftscope_model::{Kind, Read, Reader};
use driftscope_terraform::{Resource, Stack};

use super::{Condition, Health};
use crate::views::{Fleet, FleetInstance, InAws, Instance, InstanceChecks, Service};

fn is_meant_to_be_stopped(stack: &Stack, instance: &str) -> bool {
    stack.of_type("aws_ec2_instance_state").any(|setting| {
        setting.state()["instance_id"].text() == instance
            && setting.wanted()["state"].text() == "stopped"
    })
}

pub(super) fn instance(
    reader: &Reader,
    stack: &Stack,
    resource: &Resource,
) -> Read<Option<Health>> {
    let Some(instance) = Instance::get(reader, resource.id())? else {
        return Ok(None);
    };
    let state = instance.instance_state();
    Ok(match state {
        "running" => InstanceChecks::get(reader, instance.id())?.and_then(by_checks),
        "pending" => Some(Condition::Degraded.because("it is starting")),
        "stopping" | "stopped" if is_meant_to_be_stopped(stack, instance.id()) => None,
        "stopping" | "stopped" | "shutting-down" | "terminated" => {
            let reason = instance.state_reason().map(|it| format!(": {it}"));
            Some(Condition::Down.because(format!("it is {state}{}", reason.unwrap_or_default())))
        }
        _ => None,
    })
}

fn by_checks(checks: InstanceChecks) -> Option<Health> {
    let impaired = |name: &str| format!("it runs, but its {name} status check is impaired");
    match (checks.system(), checks.instance(), checks.volumes()) {
        ("impaired", ..) => Some(Condition::Down.because(impaired("system"))),
        (_, "impaired", _) => Some(Condition::Down.because(impaired("instance"))),
        (.., "impaired") => Some(Condition::Degraded.because(impaired("EBS"))),
        ("ok", "ok", _) => Some(Condition::Healthy.because("it runs and passes its status checks")),
        _ => None,
    }
}

/// What is scaled to 0 is off on purpose, unless the code holds it at more.
fn when_off(resource: &Resource, sizes: &[&str]) -> Option<Health> {
    let enforced = sizes.iter().filter(|size| !resource.ignores(&[**size]));
    let least = enforced
        .filter_map(|size| wanted(resource.arguments()[*size].int()))
        .max()?;
    Some(Condition::Down.because(format!("it is scaled to 0, and the code wants {least}")))
}

fn wanted(number: Option<i64>) -> Option<usize> {
    number?.try_into().ok().filter(|number| *number > 0)
}

pub(super) fn fleet(reader: &Reader, _: &Stack, resource: &Resource) -> Read<Option<Health>> {
    let Some(fleet) = Fleet::get(reader, resource.state()["arn"].text())? else {
        return Ok(None);
    };
    let Some(desired) = wanted(fleet.desired_capacity()) else {
        return Ok(when_off(resource, &["min_size", "desired_capacity"]));
    };
    let is_in_service = |it: &FleetInstance| it.lifecycle_state() == "InService";
    let is_well = |it: &FleetInstance| is_in_service(it) && it.health_status() == "healthy";
    let (well, others): (Vec<_>, Vec<_>) = fleet.instances().into_iter().partition(is_well);
    // So that the explorer finds the fleet by their addresses.
    for instance in fleet.instances() {
        let _ = reader.get(Kind::Instance, instance.id());
    }
    let told = others.iter().map(|it| {
        let state = if is_in_service(it) {
            it.health_status()
        } else {
            it.lifecycle_state()
        };
        format!("{} is {state}", it.id())
    });
    let told = Some(listed(told)).filter(|it| !it.is_empty());
    let capacity = well
        .iter()
        .map(|it| it.weight().map_or(1, |it| it as usize));
    let capacity: usize = capacity.sum();
    // It may be in processors or memory, which the instances do not show.
    let desired = match fleet.capacity_unit() {
        None | Some("units") => desired,
        Some(_) => (capacity + others.len()).max(1),
    };
    Ok(Some(Condition::by_count(capacity, desired).because(
        format!(
            "{capacity} of {desired} in service and healthy{}",
            told.map(|it| format!("; {it}")).unwrap_or_default()
        ),
    )))
}

pub(super) fn service(reader: &Reader, _: &Stack, resource: &Resource) -> Read<Option<Health>> {
    // Its id is its ARN.
    let Some(service) = Service::get(reader, resource.id())? else {
        return Ok(None);
    };
    let Some(desired) = wanted(service.desired_count()) else {
        return Ok(when_off(resource, &["desired_count"]));
    };
    let running = wanted(service.running_count()).unwrap_or(0);
    let mut condition = Condition::by_count(running, desired);
    let mut detail = format!("{running} of {} running", count(desired, "task"));
    let mut deployments = service.deployments().into_iter();
    if let Some(failed) = deployments.find(|it| it.rollout_state() == "FAILED") {
        condition = condition.max(Condition::Degraded);
        detail += &format!("; a deployment failed: {}", failed.rollout_state_reason());
    }
    Ok(Some(condition.because(detail)))
}
