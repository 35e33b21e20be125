//! Instances and volumes.

use aws_sdk_ec2::types::{Instance, InstanceAttributeName, Reservation, Volume};
use driftscope_model::{By, Kind, Value, object};

use super::{Connection, Failure, Listed, block, filters, grouped, list, names, one, some, word};

pub async fn read(connection: &Connection, kind: Kind, by: By, keys: &[String]) -> Listed {
    let ec2 = &connection.ec2;
    match kind {
        Kind::Instance => {
            let request = ec2
                .describe_instances()
                .set_filters(filters(by, "instance-id", keys))
                .max_results(1000);
            let convert = |reservation: &Reservation| {
                reservation
                    .instances()
                    .iter()
                    .map(instance)
                    .collect::<Vec<_>>()
            };
            some(
                pages!(
                    connection,
                    "ec2:DescribeInstances",
                    request,
                    set_next_token,
                    next_token,
                    reservations,
                    convert
                )
                .concat(),
            )
        }
        Kind::InstanceAttribute => {
            let (id, name) = keys[0].split_once('/').unwrap_or_default();
            let attribute = match name {
                "user_data" => InstanceAttributeName::UserData,
                "disable_api_termination" => InstanceAttributeName::DisableApiTermination,
                "disable_api_stop" => InstanceAttributeName::DisableApiStop,
                _ => InstanceAttributeName::InstanceInitiatedShutdownBehavior,
            };
            let request = ec2
                .describe_instance_attribute()
                .instance_id(id)
                .attribute(attribute);
            let reply = connection
                .call("ec2:DescribeInstanceAttribute", || request.clone().send())
                .await?;
            let value = match name {
                "user_data" => driftscope_model::secrets::user_data_token(
                    reply
                        .user_data()
                        .and_then(|data| data.value())
                        .unwrap_or(""),
                ),
                "disable_api_termination" => reply
                    .disable_api_termination()
                    .and_then(|flag| flag.value())
                    .into(),
                "disable_api_stop" => reply
                    .disable_api_stop()
                    .and_then(|flag| flag.value())
                    .into(),
                _ => reply
                    .instance_initiated_shutdown_behavior()
                    .and_then(|behavior| behavior.value())
                    .into(),
            };
            one(&keys[0], value)
        }
        Kind::CpuCredits => {
            let request = ec2
                .describe_instance_credit_specifications()
                .set_instance_ids(Some(keys.to_vec()));
            some(pages!(
                connection,
                "ec2:DescribeInstanceCreditSpecifications",
                request,
                set_next_token,
                next_token,
                instance_credit_specifications,
                |credits| {
                    object! { "id" => credits.instance_id(), "cpu_credits" => credits.cpu_credits() }
                }
            ))
        }
        Kind::VolumeChanges => {
            let request =
                ec2.describe_volumes_modifications()
                    .set_filters(filters(by, "volume-id", keys));
            let changes = pages!(
                connection,
                "ec2:DescribeVolumesModifications",
                request,
                set_next_token,
                next_token,
                volumes_modifications,
                |change| {
                    object! { "volume_id" => change.volume_id(), "state" => word(change.modification_state()) }
                }
            );
            grouped(keys, "volume_id", changes)
        }
        _ => {
            let request = ec2
                .describe_volumes()
                .set_filters(filters(by, "volume-id", keys))
                .max_results(500);
            some(pages!(
                connection,
                "ec2:DescribeVolumes",
                request,
                set_next_token,
                next_token,
                volumes,
                volume
            ))
        }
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
            ip.private_ip_address()
                .filter(|_| ip.primary() != Some(true))
        })
    });
    object! {
        "id" => instance.instance_id(),
        "ami" => instance.image_id(),
        "instance_type" => word(instance.instance_type()),
        "instance_state" => word(instance.state().and_then(|state| state.name())),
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
