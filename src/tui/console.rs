//! Links to the AWS console.

use driftscope_model::inventory::arn_field;
use driftscope_terraform::Resource;

pub fn link(resource: &Resource) -> Option<String> {
    let state = resource.state();
    let (service, page, field) = match resource.type_name().strip_prefix("aws_")? {
        "instance" => ("ec2", "InstanceDetails:instanceId=", "id"),
        "security_group" | "default_security_group" => ("ec2", "SecurityGroup:groupId=", "id"),
        kind if kind.contains("security_group") && kind.ends_with("rule") => {
            ("ec2", "SecurityGroup:groupId=", "security_group_id")
        }
        "network_interface" => ("ec2", "NetworkInterface:networkInterfaceId=", "id"),
        "network_interface_sg_attachment" => (
            "ec2",
            "NetworkInterface:networkInterfaceId=",
            "network_interface_id",
        ),
        "ebs_volume" => ("ec2", "VolumeDetails:volumeId=", "id"),
        "volume_attachment" => ("ec2", "VolumeDetails:volumeId=", "volume_id"),
        "eip" => ("ec2", "ElasticIpDetails:AllocationId=", "id"),
        "launch_template" => ("ec2", "LaunchTemplateDetails:launchTemplateId=", "id"),
        "lb" => ("ec2", "LoadBalancer:loadBalancerArn=", "id"),
        "lb_listener" => ("ec2", "ELBListenerV2:listenerArn=", "id"),
        "lb_listener_rule" => ("ec2", "ELBListenerV2:listenerArn=", "listener_arn"),
        "lb_target_group" => ("ec2", "TargetGroup:targetGroupArn=", "id"),
        "lb_target_group_attachment" => ("ec2", "TargetGroup:targetGroupArn=", "target_group_arn"),
        "vpc" => ("vpcconsole", "VpcDetails:VpcId=", "id"),
        "subnet" => ("vpcconsole", "SubnetDetails:subnetId=", "id"),
        "internet_gateway" => ("vpcconsole", "InternetGateway:internetGatewayId=", "id"),
        "nat_gateway" => ("vpcconsole", "NatGatewayDetails:natGatewayId=", "id"),
        "route_table" | "default_route_table" => {
            ("vpcconsole", "RouteTableDetails:RouteTableId=", "id")
        }
        "route" | "route_table_association" => (
            "vpcconsole",
            "RouteTableDetails:RouteTableId=",
            "route_table_id",
        ),
        "elasticache_cluster" | "elasticache_replication_group" => match state["engine"].text() {
            "memcached" => ("elasticache", "/memcached/", "id"),
            "valkey" => ("elasticache", "/valkey/", "id"),
            _ => ("elasticache", "/redis/", "id"),
        },
        "elasticache_subnet_group" => ("elasticache", "/subnet-groups/", "id"),
        "elasticache_parameter_group" => ("elasticache", "/parameter-groups/", "id"),
        _ => ("", "", "arn"),
    };
    let region = &*resource.scope.region;
    let host = match arn_field(state["arn"].text(), 1) {
        Some("aws-cn") => "console.amazonaws.cn",
        Some("aws-us-gov") => "console.amazonaws-us-gov.com",
        _ => "console.aws.amazon.com",
    };
    let encoded = |text: &str| {
        form_urlencoded::byte_serialize(text.as_bytes())
            .collect::<String>()
            .replace("%3A", ":")
            .replace("%2F", "/")
    };
    let id = encoded(
        state[field]
            .some_text()
            .filter(|_| !state[field].is_secret())?,
    );
    Some(if service.is_empty() {
        format!("https://{host}/go/view?arn={id}")
    } else {
        format!(
            "https://{host}/{service}/home?region={}#{page}{id}",
            encoded(region)
        )
    })
}
