//! What hangs on a resource and has no address of its own: a fleet's instances, a group's rules, an instance's disks.

use driftscope_model::{Kind, Reader, Value};
use driftscope_terraform::Resource;

use crate::views::{Fleet, InAws, Instance, ReplicationGroup};

fn of_instance<'a>(reader: &Reader<'a>, id: &str) -> Vec<&'a str> {
    let Some(instance) = Instance::peek(reader, id) else {
        return Vec::new();
    };
    let disks = instance.devices().into_iter().map(|it| it.volume_id());
    let names = ["private_ip", "public_ip", "private_dns"];
    disks
        .chain(instance.primary_network_interface_id())
        .chain(
            names
                .iter()
                .filter_map(|name| instance.0[*name].some_text()),
        )
        .collect()
}

/// Their ids and addresses, as far as they are at hand. It causes no read.
pub fn of<'a>(reader: &Reader<'a>, resource: &Resource) -> Vec<&'a str> {
    let listed = |kind: Kind| -> Vec<&'a str> {
        let members = reader.peek(kind, resource.id()).map(Value::items);
        let members = members.into_iter().flatten();
        members.filter_map(|it| it["id"].some_text()).collect()
    };
    match resource.type_name() {
        "aws_instance" => of_instance(reader, resource.id()),
        "aws_autoscaling_group" => {
            let fleet = Fleet::peek(reader, resource.state()["arn"].text());
            let instances = fleet.into_iter().flat_map(Fleet::instances);
            instances
                .flat_map(|it| [vec![it.id()], of_instance(reader, it.id())].concat())
                .collect()
        }
        "aws_security_group" | "aws_default_security_group" => listed(Kind::Rules),
        "aws_lb" => listed(Kind::Listeners),
        "aws_lb_listener" => listed(Kind::ListenerRules),
        "aws_elasticache_replication_group" => ReplicationGroup::peek(reader, resource.id())
            .map(ReplicationGroup::member_clusters)
            .unwrap_or_default(),
        _ => Vec::new(),
    }
}
