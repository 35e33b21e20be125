//! Objects in the stacks' VPCs that no loaded state owns, apart from defaults, what services keep and other accounts' own.

use std::collections::BTreeSet;

use driftscope_model::kind::Api;
use driftscope_model::{By, Kind, Reader, Value, object};
use driftscope_terraform::Stack;
use serde::Serialize;

use super::graph::owner_of;
use super::holders::Requester;
use crate::compare::caller;
use crate::resources::{cache_has_readable_tags, type_named};
use crate::views::{
    CacheCluster, Caller, ElasticIp, InAws, Instance, Interface, NatGateway, Object, RouteTable,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unmanaged {
    #[serde(rename = "type")]
    pub type_name: &'static str,
    pub id: String,
    pub name: Option<String>,
    pub region: String,
    pub vpc: String,
}

/// Tags by which a service marks what it manages.
const SERVICE_TAGS: [&str; 9] = [
    "aws:",
    "eks:",
    "elbv2.k8s.aws/",
    "ingress.k8s.aws/",
    "service.k8s.aws/",
    "karpenter.sh/",
    "kubernetes.io/service-name",
    "kubernetes.io/created-for/",
    "GuardDutyManaged",
];

struct Sweep<'a> {
    stacks: &'a [Stack],
    reader: Reader<'a>,
    vpc: &'a str,
    found: BTreeSet<Unmanaged>,
}

/// A read that fails is reported as incomplete, like any other.
pub fn in_vpc(stacks: &[Stack], reader: &Reader, vpc: &str) -> BTreeSet<Unmanaged> {
    let mut sweep = Sweep {
        stacks,
        reader: *reader,
        vpc,
        found: BTreeSet::new(),
    };
    sweep.instances();
    sweep.network();
    sweep.interfaces();
    sweep.balancers();
    sweep.caches();
    sweep.found
}

impl<'a> Sweep<'a> {
    fn add(&mut self, type_name: &'static str, object: &Value) {
        if owner_of(self.stacks, Object(object).id()).is_none() {
            self.report(type_name, Object(object));
        }
    }

    /// For objects whose id is a name, which one of another type may have too.
    fn add_named(&mut self, type_name: &'static str, object: &Value) {
        let object = Object(object);
        if self
            .stacks
            .iter()
            .all(|stack| stack.owner_of_type(type_name, object.id()).is_none())
        {
            self.report(type_name, object);
        }
    }

    /// Only EC2's listings carry tags.
    fn is_a_services(&self, type_name: &str, object: Object) -> bool {
        let apart = match type_named(type_name).map(|known| known.kind.api()) {
            Some(Api::Elb) => self.reader.value(Kind::BalancerTags, object.id()).ok(),
            Some(Api::ElastiCache) if cache_has_readable_tags(object.0) => {
                self.reader.value(Kind::CacheTags, object.arn()).ok()
            }
            _ => None,
        };
        let is_mark = |key: &String| SERVICE_TAGS.iter().any(|start| key.starts_with(start));
        let mut keys = apart.unwrap_or(object.tags()).entries().keys();
        object.operator().is_some() || keys.any(is_mark)
    }

    /// A shared VPC holds the objects of several accounts.
    fn is_another_account_s(&self, object: Object) -> bool {
        let is_other = |owner| caller(&self.reader).is_ok_and(|us| Caller(us).account() != owner);
        object.owner_id().is_some_and(is_other)
    }

    fn report(&mut self, type_name: &'static str, object: Object) {
        if object.id().is_empty()
            || self.is_another_account_s(object)
            || self.is_a_services(type_name, object)
        {
            return;
        }
        self.found.insert(Unmanaged {
            type_name,
            id: object.id().to_owned(),
            name: object.label().map(str::to_owned),
            region: self.reader.scope.region.to_string(),
            vpc: self.vpc.to_owned(),
        });
    }

    fn within(&self, kind: Kind) -> Vec<&'a Value> {
        self.reader
            .find(kind, By::Vpc, self.vpc)
            .unwrap_or_default()
    }

    /// For the kinds that AWS cannot filter by VPC.
    fn listed(&self, kind: Kind) -> Vec<&'a Value> {
        let mut all = self.reader.all(kind).unwrap_or_default();
        all.retain(|object| Object(object).vpc_id() == self.vpc);
        all
    }

    fn instances(&mut self) {
        let all = self.within(Kind::Instance).into_iter().map(Instance);
        for instance in all.filter(|instance| instance.instance_state() != "terminated") {
            self.add("aws_instance", instance.0);
            let owner = owner_of(self.stacks, instance.id());
            for device in instance.devices() {
                let is_inline = owner.is_some_and(|(_, own)| {
                    own.state().any(&|value| value.text() == device.volume_id())
                });
                let is_root = device.device_name() == instance.root_device_name();
                if is_inline || is_root || device.delete_on_termination() {
                    continue;
                }
                if let Ok(Some(volume)) = self.reader.get(Kind::Volume, device.volume_id()) {
                    self.add("aws_ebs_volume", volume);
                }
            }
        }
    }

    fn network(&mut self) {
        for group in self.within(Kind::Group) {
            if Object(group).name() != Some("default") {
                self.add("aws_security_group", group);
            }
        }
        for subnet in self.within(Kind::Subnet) {
            if !Object(subnet).is_default() {
                self.add("aws_subnet", subnet);
            }
        }
        for gateway in self.within(Kind::NatGateway) {
            if NatGateway(gateway).state() == "available" {
                self.add("aws_nat_gateway", gateway);
            }
        }
        for table in self.within(Kind::RouteTable) {
            if !RouteTable(table)
                .associations()
                .iter()
                .any(|association| association.main())
            {
                self.add("aws_route_table", table);
            }
        }
        if self
            .reader
            .value(Kind::Vpc, self.vpc)
            .is_ok_and(|vpc| !Object(vpc).is_default())
        {
            for gateway in self.listed(Kind::InternetGateway) {
                self.add("aws_internet_gateway", gateway);
            }
        }
    }

    fn interfaces(&mut self) {
        let gateways = self.within(Kind::NatGateway).into_iter().map(NatGateway);
        let of_gateways: BTreeSet<_> = gateways.map(NatGateway::network_interface_id).collect();
        let mut own = BTreeSet::new();
        for interface in self.within(Kind::Interface).into_iter().map(Interface) {
            if of_gateways.contains(interface.id()) || Requester::of(interface).is_some() {
                continue;
            }
            own.insert(interface.id());
            if interface.primary_of().is_none() {
                self.add("aws_network_interface", interface.0);
            }
        }
        for address in ElasticIp::all(&self.reader).unwrap_or_default() {
            if own.contains(address.network_interface()) {
                self.add("aws_eip", address.0);
            }
        }
    }

    fn balancers(&mut self) {
        for balancer in self.listed(Kind::Balancer) {
            self.add("aws_lb", balancer);
            let arn = Object(balancer).id();
            if owner_of(self.stacks, arn).is_some() {
                for listener in self.reader.list(Kind::Listeners, arn).unwrap_or_default() {
                    self.add("aws_lb_listener", listener);
                }
            }
        }
        for group in self.listed(Kind::TargetGroup) {
            self.add("aws_lb_target_group", group);
        }
    }

    fn caches(&mut self) {
        let clusters = CacheCluster::all(&self.reader).unwrap_or_default();
        for subnets in self.listed(Kind::CacheSubnetGroup) {
            let name = Object(subnets).id();
            if name != "default" {
                self.add_named("aws_elasticache_subnet_group", subnets);
            }
            for cluster in clusters
                .iter()
                .filter(|cluster| cluster.subnet_group_name() == name)
            {
                match cluster.replication_group_id() {
                    // A group's tags are on its members too.
                    Some(group) => {
                        let mut member = cluster.0.clone();
                        member.set("id", group);
                        self.add_named("aws_elasticache_replication_group", &member);
                    }
                    None => self.add_named("aws_elasticache_cluster", cluster.0),
                }
                let parameters = cluster.parameter_group_name();
                if !parameters.starts_with("default.") {
                    self.add_named(
                        "aws_elasticache_parameter_group",
                        &object! { "id" => parameters },
                    );
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use driftscope_model::Scope;
    use serde_json::json;

    use super::*;
    use crate::kit::{ACCOUNT, Scenario};

    fn unmanaged(scenario: &Scenario) -> Vec<String> {
        scenario.with_findings(|context, _| {
            let reader = Reader {
                inventory: context.inventory,
                scope: &Scope::default(),
                misses: context.misses,
            };
            let found = in_vpc(context.stacks, &reader, "vpc-1").into_iter();
            found.map(|object| object.id).collect()
        })
    }

    #[test]
    fn tags_that_no_listing_carries_still_mark_a_service_s_object() {
        for (kind, tags) in [
            (Kind::Balancer, Kind::BalancerTags),
            (Kind::TargetGroup, Kind::BalancerTags),
            (Kind::CacheSubnetGroup, Kind::CacheTags),
        ] {
            let with = |key: &str| {
                let object = json!({ "id": "it", "arn": "it", "vpc_id": "vpc-1" });
                let scenario = Scenario::new("").aws(kind, object);
                unmanaged(&scenario.aws_at(tags, "it", json!({ key: "x" })))
            };
            assert_eq!(with("Team"), ["it"]);
            for key in [
                "elbv2.k8s.aws/cluster",
                "kubernetes.io/service-name",
                "aws:cloudformation:stack-id",
            ] {
                assert!(with(key).is_empty(), "{kind:?} {key}");
            }
        }
    }

    #[test]
    fn what_another_account_owns_or_a_service_operates_is_left_out() {
        for kind in [
            Kind::Group,
            Kind::Subnet,
            Kind::RouteTable,
            Kind::Interface,
            Kind::InternetGateway,
            Kind::Instance,
        ] {
            let with = |name: &str, value| {
                let object = json!({ "id": "it", "vpc_id": "vpc-1", name: value });
                unmanaged(&Scenario::new("").aws(kind, object))
            };
            assert_eq!(with("owner_id", ACCOUNT), ["it"]);
            assert!(with("owner_id", "210987654321").is_empty(), "{kind:?}");
            assert!(with("operator", "eks.amazonaws.com").is_empty(), "{kind:?}");
        }
    }
}
