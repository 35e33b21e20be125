//! The kinds of object that are read from AWS, in one table.
//!
//! Each group of the table is one file of readers in `driftscope-aws`, which matches on the group's own enum. So a row
//! that is added here does not compile until it has a reader. The guard, the IAM policy and `doctor` follow from
//! the rows.

use serde::{Deserialize, Serialize};

/// The AWS service that answers for a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Api {
    AutoScaling,
    CloudTrail,
    Ec2,
    Ecs,
    Efs,
    ElastiCache,
    Elb,
    Lambda,
    Rds,
    Sts,
}

/// What it means when AWS answers a read with "not found".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotFound {
    /// The one object that was asked for has gone.
    Gone,
    /// At least one object of the batch has gone, and AWS does not say which.
    SomeGone,
    /// Nothing can be concluded, so the read has failed.
    Fails,
}

/// What the key of a read names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyed {
    /// It needs no key: AWS lists the kind whole.
    Listing,
    /// An EC2 id with this prefix. It goes into a filter, so it need not exist.
    Id(&'static str),
    Caller,
    /// A value that CloudTrail looks events up by.
    Lookup,
    Instance,
    /// `INSTANCE/attribute`.
    InstanceSetting,
    /// `TEMPLATE/version`.
    TemplateVersion,
    /// `VPC/attribute`.
    VpcSetting,
    ParameterGroup,
    /// The ARN of a cache or of one of its groups.
    CacheObject,
    Balancer,
    Listener,
    TargetGroup,
    /// The ARN of anything in ELB.
    ElbObject,
    /// Its ARN.
    Function,
    MountTarget,
    PrefixList,
    /// A route table of a transit gateway.
    TransitTable,
}

macro_rules! kinds {
    ($(
        $family:ident($subset:ident) from $api:ident {
            $($(#[$doc:meta])* $kind:ident: $stored:literal, $keyed:ident $(($prefix:literal))?, $batch:expr, $not_found:ident, $action:literal $(after $earlier:literal)*;)+
        }
    )+) => {
        /// Objects carry Terraform's attribute names. Kinds in the plural hold one list for each parent.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Kind {
            $($($(#[$doc])* #[serde(rename = $stored)] $kind,)+)+
        }

        /// A kind, by the file that reads it.
        #[derive(Clone, Copy, Debug)]
        pub enum Family {
            $($family($subset),)+
        }

        $(
            #[derive(Clone, Copy, Debug)]
            pub enum $subset {
                $($kind,)+
            }
        )+

        impl Kind {
            pub const ALL: &[Self] = &[$($(Self::$kind,)+)+];

            /// The actions of each kind.
            pub const ACTIONS: &[&str] = &[$($($action, $($earlier,)*)+)+];

            pub fn family(self) -> Family {
                match self {
                    $($(Self::$kind => Family::$family($subset::$kind),)+)+
                }
            }

            pub fn api(self) -> Api {
                match self {
                    $($(Self::$kind => Api::$api,)+)+
                }
            }

            /// Its name in snapshots and journals, which never changes.
            pub fn stored_name(self) -> &'static str {
                match self {
                    $($(Self::$kind => $stored,)+)+
                }
            }

            pub fn keyed(self) -> Keyed {
                match self {
                    $($(Self::$kind => Keyed::$keyed $(($prefix))?,)+)+
                }
            }

            /// How many keys one read takes.
            pub fn batch_size(self) -> usize {
                match self {
                    $($(Self::$kind => $batch,)+)+
                }
            }

            pub fn not_found(self) -> NotFound {
                match self {
                    $($(Self::$kind => NotFound::$not_found,)+)+
                }
            }

            /// The IAM action that reads it.
            pub fn action(self) -> &'static str {
                match self {
                    $($(Self::$kind => $action,)+)+
                }
            }
        }
    };
}

/// The batch size of a kind that can be listed whole.
const ANY: usize = usize::MAX;

// Kind: stored name, what its key names, batch size, the meaning of "not found", IAM action. Some listings come
// `after` others that find their parents.
kinds! {
    Identity(IdentityKind) from Sts {
        Caller: "caller", Caller, 1, Fails, "sts:GetCallerIdentity";
    }
    Compute(ComputeKind) from Ec2 {
        Instance: "instance", Id("i"), 200, Fails, "ec2:DescribeInstances";
        InstanceAttribute: "instance_attribute", InstanceSetting, 1, Gone, "ec2:DescribeInstanceAttribute";
        CpuCredits: "cpu_credits", Instance, 500, SomeGone, "ec2:DescribeInstanceCreditSpecifications";
        Volume: "volume", Id("vol"), 200, Fails, "ec2:DescribeVolumes";
        VolumeChanges: "volume_changes", Id("vol"), 200, Fails, "ec2:DescribeVolumesModifications";
    }
    Check(CheckKind) from Ec2 {
        /// The status checks of an instance that runs.
        InstanceChecks: "instance_checks", Instance, 100, SomeGone, "ec2:DescribeInstanceStatus";
    }
    Network(NetworkKind) from Ec2 {
        Group: "group", Id("sg"), 200, Fails, "ec2:DescribeSecurityGroups";
        Rules: "rules", Id("sg"), 200, Fails, "ec2:DescribeSecurityGroupRules";
        Interface: "interface", Id("eni"), 200, Fails, "ec2:DescribeNetworkInterfaces";
        ElasticIp: "address", Id("eipalloc"), 200, Fails, "ec2:DescribeAddresses";
    }
    Template(TemplateKind) from Ec2 {
        Template: "template", Listing, ANY, Fails, "ec2:DescribeLaunchTemplates";
        TemplateVersion: "template_version", TemplateVersion, 1, Gone, "ec2:DescribeLaunchTemplateVersions";
    }
    Vpc(VpcKind) from Ec2 {
        Vpc: "vpc", Id("vpc"), 200, Fails, "ec2:DescribeVpcs";
        VpcAttribute: "vpc_attribute", VpcSetting, 1, Gone, "ec2:DescribeVpcAttribute";
        Subnet: "subnet", Id("subnet"), 200, Fails, "ec2:DescribeSubnets";
        InternetGateway: "internet_gateway", Id("igw"), 200, Fails, "ec2:DescribeInternetGateways";
        NatGateway: "nat_gateway", Id("nat"), 200, Fails, "ec2:DescribeNatGateways";
        RouteTable: "route_table", Id("rtb"), 200, Fails, "ec2:DescribeRouteTables";
        NetworkAcl: "network_acl", Listing, ANY, Fails, "ec2:DescribeNetworkAcls";
    }
    Cache(CacheKind) from ElastiCache {
        CacheCluster: "cache_cluster", Listing, ANY, Fails, "elasticache:DescribeCacheClusters";
        ReplicationGroup: "replication_group", Listing, ANY, Fails, "elasticache:DescribeReplicationGroups";
        CacheSubnetGroup: "cache_subnet_group", Listing, ANY, Fails, "elasticache:DescribeCacheSubnetGroups";
        ParameterGroup: "parameter_group", Listing, ANY, Fails, "elasticache:DescribeCacheParameterGroups";
        Parameters: "parameters", ParameterGroup, 1, Gone, "elasticache:DescribeCacheParameters";
        /// ElastiCache says "not found" for the tags of a cluster that is only busy.
        CacheTags: "cache_tags", CacheObject, 1, Fails, "elasticache:ListTagsForResource";
    }
    Elb(ElbKind) from Elb {
        Balancer: "balancer", Listing, ANY, Fails, "elasticloadbalancing:DescribeLoadBalancers";
        BalancerAttributes: "balancer_attributes", Balancer, 1, Gone, "elasticloadbalancing:DescribeLoadBalancerAttributes";
        Listeners: "listeners", Balancer, 1, Gone, "elasticloadbalancing:DescribeListeners";
        ListenerAttributes: "listener_attributes", Listener, 1, Gone, "elasticloadbalancing:DescribeListenerAttributes";
        ListenerRules: "listener_rules", Listener, 1, Gone, "elasticloadbalancing:DescribeRules";
        TargetGroup: "target_group", Listing, ANY, Fails, "elasticloadbalancing:DescribeTargetGroups";
        TargetGroupAttributes: "target_group_attributes", TargetGroup, 1, Gone, "elasticloadbalancing:DescribeTargetGroupAttributes";
        Targets: "targets", TargetGroup, 1, Gone, "elasticloadbalancing:DescribeTargetHealth";
        BalancerTags: "balancer_tags", ElbObject, 20, SomeGone, "elasticloadbalancing:DescribeTags";
    }
    Endpoint(EndpointKind) from Ec2 {
        VpcEndpoint: "vpc_endpoint", Listing, ANY, Fails, "ec2:DescribeVpcEndpoints";
    }
    Link(LinkKind) from Ec2 {
        Peering: "peering", Listing, ANY, Fails, "ec2:DescribeVpcPeeringConnections";
        EgressGateway: "egress_gateway", Listing, ANY, Fails, "ec2:DescribeEgressOnlyInternetGateways";
        /// Its ranges.
        PrefixList: "prefix_list", PrefixList, 1, Gone, "ec2:GetManagedPrefixListEntries";
        TransitGateway: "transit_gateway", Listing, ANY, Fails, "ec2:DescribeTransitGateways";
        TransitAttachment: "transit_attachment", Listing, ANY, Fails, "ec2:DescribeTransitGatewayAttachments";
        TransitVpcAttachment: "transit_vpc_attachment", Listing, ANY, Fails, "ec2:DescribeTransitGatewayVpcAttachments";
        /// Another account's table is "not found" too.
        TransitRoutes: "transit_routes", TransitTable, 1, Fails, "ec2:SearchTransitGatewayRoutes";
    }
    Database(DatabaseKind) from Rds {
        Database: "database", Listing, ANY, Fails, "rds:DescribeDBInstances";
        DatabaseCluster: "database_cluster", Listing, ANY, Fails, "rds:DescribeDBClusters";
    }
    Fleet(FleetKind) from AutoScaling {
        Fleet: "fleet", Listing, ANY, Fails, "autoscaling:DescribeAutoScalingGroups";
        LaunchConfiguration: "launch_configuration", Listing, ANY, Fails, "autoscaling:DescribeLaunchConfigurations";
    }
    Container(ContainerKind) from Ecs {
        Service: "service", Listing, ANY, Fails, "ecs:DescribeServices" after "ecs:ListServices" after "ecs:ListClusters";
    }
    Function(FunctionKind) from Lambda {
        /// The functions that are in a VPC.
        Function: "function", Listing, ANY, Fails, "lambda:ListFunctions";
        /// The published versions that are in a VPC. An account may have thousands to page through.
        FunctionVersion: "function_version", Listing, ANY, Fails, "lambda:ListFunctions";
        /// A function with its state, which no listing has.
        FunctionState: "function_state", Function, 1, Gone, "lambda:GetFunctionConfiguration";
    }
    FileSystem(FileSystemKind) from Efs {
        MountTarget: "mount_target", Listing, ANY, Fails, "elasticfilesystem:DescribeMountTargets" after "elasticfilesystem:DescribeFileSystems";
        MountTargetGroups: "mount_target_groups", MountTarget, 1, Gone, "elasticfilesystem:DescribeMountTargetSecurityGroups";
    }
    Trail(TrailKind) from CloudTrail {
        /// CloudTrail events, by resource name.
        Events: "events", Lookup, 1, Gone, "cloudtrail:LookupEvents";
        /// CloudTrail events, by action.
        ActionEvents: "action_events", Lookup, 1, Gone, "cloudtrail:LookupEvents";
        /// A region's latest CloudTrail events that are no reads. Keyed `false`, the value of `ReadOnly`.
        WriteEvents: "write_events", Lookup, 1, Gone, "cloudtrail:LookupEvents";
        /// One page of a region's writes. The first is keyed [`crate::trail::FIRST_PAGE`], and each names the next.
        WritePage: "write_page", Lookup, 1, Gone, "cloudtrail:LookupEvents";
    }
}

/// The kinds that every version which writes snapshots has read. This list is closed.
const ORIGINAL: [&str; 35] = [
    "caller",
    "instance",
    "instance_attribute",
    "cpu_credits",
    "group",
    "rules",
    "interface",
    "volume",
    "volume_changes",
    "address",
    "template",
    "template_version",
    "vpc",
    "vpc_attribute",
    "subnet",
    "internet_gateway",
    "nat_gateway",
    "route_table",
    "cache_cluster",
    "replication_group",
    "cache_subnet_group",
    "parameter_group",
    "parameters",
    "cache_tags",
    "balancer",
    "balancer_attributes",
    "listeners",
    "listener_attributes",
    "listener_rules",
    "target_group",
    "target_group_attributes",
    "targets",
    "balancer_tags",
    "events",
    "action_events",
];

impl Api {
    /// The prefix of its IAM actions.
    pub fn name(self) -> &'static str {
        match self {
            Self::AutoScaling => "autoscaling",
            Self::CloudTrail => "cloudtrail",
            Self::Ec2 => "ec2",
            Self::Ecs => "ecs",
            Self::Efs => "elasticfilesystem",
            Self::Lambda => "lambda",
            Self::Rds => "rds",
            Self::ElastiCache => "elasticache",
            Self::Elb => "elasticloadbalancing",
            Self::Sts => "sts",
        }
    }

    /// Whether an id is found in one account only. Names that people choose are alike in many.
    pub fn has_unique_ids(self) -> bool {
        match self {
            Self::AutoScaling
            | Self::Ec2
            | Self::Ecs
            | Self::Efs
            | Self::Elb
            | Self::Lambda
            | Self::Rds => true,
            Self::CloudTrail | Self::ElastiCache | Self::Sts => false,
        }
    }
}

impl Kind {
    pub fn service(self) -> &'static str {
        self.api().name()
    }

    pub fn is_trail(self) -> bool {
        self.api() == Api::CloudTrail
    }

    /// Whether an audit is complete without it. A policy that a release has printed lacks these, and its jobs keep passing.
    pub fn is_optional(self) -> bool {
        match self.family() {
            Family::Check(_)
            | Family::Endpoint(_)
            | Family::Link(_)
            | Family::Database(_)
            | Family::Fleet(_)
            | Family::Container(_)
            | Family::Function(_)
            | Family::FileSystem(_) => true,
            Family::Identity(_)
            | Family::Compute(_)
            | Family::Network(_)
            | Family::Template(_)
            | Family::Vpc(_)
            | Family::Cache(_)
            | Family::Elb(_)
            | Family::Trail(_) => false,
        }
    }

    pub(crate) fn is_original(self) -> bool {
        ORIGINAL.contains(&self.stored_name())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_name_of_format_1_is_read_and_written() {
        for name in ORIGINAL {
            let kind: Kind = serde_json::from_value(name.into()).unwrap();
            assert_eq!(serde_json::to_value(kind).unwrap(), name);
        }
        assert_eq!(Kind::ElasticIp.stored_name(), "address");
    }

    #[test]
    fn no_two_kinds_are_stored_alike() {
        let names: BTreeSet<_> = Kind::ALL.iter().map(|kind| kind.stored_name()).collect();
        assert_eq!(names.len(), Kind::ALL.len());
    }

    #[test]
    fn each_row_agrees_with_itself() {
        for kind in Kind::ALL {
            let (service, _) = kind.action().split_once(':').unwrap();
            assert_eq!(service, kind.api().name(), "{kind:?}");
            if kind.not_found() == NotFound::Gone {
                assert_eq!(kind.batch_size(), 1, "{kind:?} would lose its whole batch");
            }
        }
    }
}
