//! Instances and volumes.

use aws_sdk_ec2::types::{
    Instance, InstanceAttributeName, InstanceCreditSpecification, InstanceNetworkInterface,
    Reservation, Volume, VolumeModification,
};
use driftscope_model::kind::ComputeKind;
use driftscope_model::{Value, object, secrets};

use super::{
    Failure, Listed, Page, Question, block, grouped, list, names, one, operator, some, word,
};

pub async fn read(kind: ComputeKind, question: Question<'_>) -> Listed {
    match kind {
        ComputeKind::Instance => instances(question).await,
        ComputeKind::InstanceAttribute => instance_attribute(question).await,
        ComputeKind::CpuCredits => cpu_credits(question).await,
        ComputeKind::Volume => volumes(question).await,
        ComputeKind::VolumeChanges => volume_changes(question).await,
    }
}

async fn instances(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .ec2
        .describe_instances()
        .include_managed_resources(true)
        .set_filters(question.filters("instance-id"))
        .max_results(1000);
    let found = question.pages(
        |token| request.clone().set_next_token(token).send(),
        |reply| {
            Page::of(
                reply.reservations().iter().flat_map(Reservation::instances),
                instance,
                reply.next_token(),
            )
        },
    );
    some(found.await?)
}

async fn instance_attribute(question: Question<'_>) -> Listed {
    let key = question.key();
    let (id, name) = key.split_once('/').unwrap_or_default();
    let request = question
        .connection
        .ec2
        .describe_instance_attribute()
        .instance_id(id);
    let describe = |attribute: InstanceAttributeName| {
        let request = request.clone().attribute(attribute);
        question.call(move || request.clone().send())
    };
    match name {
        "user_data" => {
            let reply = describe(InstanceAttributeName::UserData).await?;
            let data = reply.user_data().and_then(|data| data.value());
            one(key, secrets::user_data_token(data.unwrap_or("")))
        }
        "disable_api_termination" => {
            let reply = describe(InstanceAttributeName::DisableApiTermination).await?;
            let flag = reply.disable_api_termination();
            one(key, flag.and_then(|flag| flag.value()))
        }
        "disable_api_stop" => {
            let reply = describe(InstanceAttributeName::DisableApiStop).await?;
            one(key, reply.disable_api_stop().and_then(|flag| flag.value()))
        }
        "instance_initiated_shutdown_behavior" => {
            let reply = describe(InstanceAttributeName::InstanceInitiatedShutdownBehavior).await?;
            let behavior = reply.instance_initiated_shutdown_behavior();
            one(key, behavior.and_then(|behavior| behavior.value()))
        }
        _ => Err(Failure::local(format!(
            "an instance has no attribute {name}"
        ))),
    }
}

async fn cpu_credits(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .ec2
        .describe_instance_credit_specifications()
        .set_instance_ids(Some(question.keys.to_vec()));
    let found = question.pages(
        |token| request.clone().set_next_token(token).send(),
        |reply| {
            Page::of(
                reply.instance_credit_specifications(),
                credits,
                reply.next_token(),
            )
        },
    );
    some(found.await?)
}

async fn volumes(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .ec2
        .describe_volumes()
        .include_managed_resources(true)
        .set_filters(question.filters("volume-id"))
        .max_results(500);
    let found = question.pages(
        |token| request.clone().set_next_token(token).send(),
        |reply| Page::of(reply.volumes(), volume, reply.next_token()),
    );
    some(found.await?)
}

async fn volume_changes(question: Question<'_>) -> Listed {
    let request = question
        .connection
        .ec2
        .describe_volumes_modifications()
        .include_managed_resources(true)
        .set_filters(question.filters("volume-id"));
    let found = question.pages(
        |token| request.clone().set_next_token(token).send(),
        |reply| {
            Page::of(
                reply.volumes_modifications(),
                volume_change,
                reply.next_token(),
            )
        },
    );
    grouped(question.keys, "volume_id", found.await?)
}

fn credits(credits: &InstanceCreditSpecification) -> Value {
    object! { "id" => credits.instance_id(), "cpu_credits" => credits.cpu_credits() }
}

fn volume_change(change: &VolumeModification) -> Value {
    object! { "volume_id" => change.volume_id(), "state" => word(change.modification_state()) }
}

fn attached_interface(interface: &InstanceNetworkInterface) -> Value {
    let attachment = interface.attachment();
    object! {
        "network_interface_id" => interface.network_interface_id(),
        "device_index" => attachment.and_then(|attachment| attachment.device_index()),
        "network_card_index" => attachment.and_then(|attachment| attachment.network_card_index()),
        "delete_on_termination" => attachment.and_then(|attachment| attachment.delete_on_termination()),
    }
}

fn instance(instance: &Instance) -> Value {
    let primary = instance.network_interfaces().iter().find(|interface| {
        interface.attachment().is_some_and(|attachment| {
            attachment.device_index() == Some(0)
                && attachment.network_card_index().unwrap_or(0) == 0
        })
    });
    let placement = instance.placement();
    let monitoring = word(
        instance
            .monitoring()
            .and_then(|monitoring| monitoring.state()),
    );
    let secondary = primary.map(|nic| {
        names(nic.private_ip_addresses(), |ip| {
            if ip.primary() == Some(true) {
                None
            } else {
                ip.private_ip_address()
            }
        })
    });
    object! {
        "id" => instance.instance_id(),
        "ami" => instance.image_id(),
        "instance_type" => word(instance.instance_type()),
        "instance_state" => word(instance.state().and_then(|state| state.name())),
        "state_reason" => instance.state_reason().and_then(|reason| reason.message()),
        "instance_lifecycle" => word(instance.instance_lifecycle()),
        "vpc_id" => instance.vpc_id(),
        "subnet_id" => instance.subnet_id(),
        "availability_zone" => placement.and_then(|placement| placement.availability_zone()),
        "tenancy" => word(placement.and_then(|placement| placement.tenancy())),
        "host_id" => placement.and_then(|placement| placement.host_id()).unwrap_or(""),
        "host_resource_group_arn" => placement.and_then(|placement| placement.host_resource_group_arn()),
        "placement_group" => placement.and_then(|placement| placement.group_name()).unwrap_or(""),
        "placement_group_id" => placement.and_then(|placement| placement.group_id()),
        "placement_partition_number" => placement.and_then(|placement| placement.partition_number()),
        "key_name" => instance.key_name().unwrap_or(""),
        "ebs_optimized" => instance.ebs_optimized(),
        "monitoring" => matches!(monitoring.text(), "enabled" | "pending"),
        "hibernation" => instance.hibernation_options().and_then(|options| options.configured()),
        "source_dest_check" => instance.source_dest_check(),
        "iam_instance_profile" => instance.iam_instance_profile().and_then(|profile| profile.arn()?.rsplit('/').next()).unwrap_or(""),
        "private_ip" => instance.private_ip_address(),
        "private_dns" => instance.private_dns_name().unwrap_or(""),
        "public_ip" => instance.public_ip_address().unwrap_or(""),
        "public_dns" => instance.public_dns_name().unwrap_or(""),
        "associate_public_ip_address" => primary.map(|nic| nic.association().is_some()),
        "primary_network_interface_id" => primary.and_then(|nic| nic.network_interface_id()),
        "secondary_private_ips" => secondary,
        "ipv6_addresses" => primary.map(|nic| names(nic.ipv6_addresses(), |address| address.ipv6_address())),
        "ipv6_address_count" => primary.map(|nic| nic.ipv6_addresses().len()),
        "enable_primary_ipv6" => primary.and_then(|nic| nic.ipv6_addresses().first()?.is_primary_ipv6()),
        "vpc_security_group_ids" => names(instance.security_groups(), |group| group.group_id()),
        "group_names" => names(instance.security_groups(), |group| group.group_name()),
        "operator" => operator(instance.operator()),
        "interfaces" => list(instance.network_interfaces(), attached_interface),
        "root_device_name" => instance.root_device_name(),
        "devices" => list(instance.block_device_mappings(), |device| object! {
            "device_name" => device.device_name(),
            "volume_id" => device.ebs().and_then(|ebs| ebs.volume_id()),
            "delete_on_termination" => device.ebs().and_then(|ebs| ebs.delete_on_termination()),
        }),
        "metadata_options" => block(instance.metadata_options(), |options| object! {
            "http_endpoint" => word(options.http_endpoint()),
            "http_protocol_ipv6" => word(options.http_protocol_ipv6()),
            "http_put_response_hop_limit" => options.http_put_response_hop_limit(),
            "http_tokens" => word(options.http_tokens()),
            "instance_metadata_tags" => word(options.instance_metadata_tags()),
        }),
        "cpu_options" => block(instance.cpu_options(), |options| object! {
            "core_count" => options.core_count(), "threads_per_core" => options.threads_per_core(), "amd_sev_snp" => word(options.amd_sev_snp()),
        }),
        "cpu_core_count" => instance.cpu_options().and_then(|options| options.core_count()),
        "cpu_threads_per_core" => instance.cpu_options().and_then(|options| options.threads_per_core()),
        "enclave_options" => block(instance.enclave_options(), |options| object! { "enabled" => options.enabled() }),
        "maintenance_options" => block(instance.maintenance_options(), |options| object! { "auto_recovery" => word(options.auto_recovery()) }),
        "private_dns_name_options" => block(instance.private_dns_name_options(), |options| object! {
            "enable_resource_name_dns_a_record" => options.enable_resource_name_dns_a_record(),
            "enable_resource_name_dns_aaaa_record" => options.enable_resource_name_dns_aaaa_record(),
            "hostname_type" => word(options.hostname_type()),
        }),
        "capacity_reservation_specification" => block(instance.capacity_reservation_specification(), |reservation| object! {
            "capacity_reservation_preference" => word(reservation.capacity_reservation_preference()),
            "capacity_reservation_target" => block(reservation.capacity_reservation_target(), |target| object! {
                "capacity_reservation_id" => target.capacity_reservation_id(),
                "capacity_reservation_resource_group_arn" => target.capacity_reservation_resource_group_arn(),
            }),
        }),
        "tags" => pairs!(instance.tags()),
    }
}

fn volume(volume: &Volume) -> Value {
    object! {
        "id" => volume.volume_id(),
        "state" => word(volume.state()),
        "operator" => operator(volume.operator()),
        "availability_zone" => volume.availability_zone(),
        "size" => volume.size(),
        "type" => word(volume.volume_type()),
        "iops" => volume.iops(),
        "throughput" => volume.throughput(),
        "encrypted" => volume.encrypted(),
        "kms_key_id" => volume.kms_key_id().unwrap_or(""),
        "snapshot_id" => volume.snapshot_id().unwrap_or(""),
        "outpost_arn" => volume.outpost_arn(),
        "multi_attach_enabled" => volume.multi_attach_enabled(),
        "volume_initialization_rate" => volume.volume_initialization_rate(),
        "attachments" => list(volume.attachments(), |attachment| object! {
            "instance_id" => attachment.instance_id(), "device_name" => attachment.device(), "state" => word(attachment.state()),
        }),
        "tags" => pairs!(volume.tags()),
    }
}
