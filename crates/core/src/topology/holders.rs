//! Who owns each interface, and through which service its groups can be changed.

use driftscope_model::{By, Holder, Kind, Read, Reader, Value};

#[derive(Clone, Debug)]
pub struct Holding {
    pub holder: Holder,
    /// The id that the owning resource has in state.
    pub owner: String,
    /// Such as "instance" or "Lambda".
    pub service: String,
    /// False for the interfaces of services that driftscope cannot change.
    pub changeable: bool,
    pub interfaces: Vec<Value>,
}

impl Holding {
    pub fn describe(&self) -> String {
        match self.holder.kind {
            Kind::Balancer => format!(
                "load balancer {}",
                self.owner.rsplit('/').nth(1).unwrap_or(&self.owner)
            ),
            Kind::Interface if self.owner != self.holder.id => {
                format!("instance {} ({})", self.owner, self.holder.id)
            }
            Kind::Interface if !self.changeable => {
                format!("{} interface {}", self.service, self.owner)
            }
            _ => format!("{} {}", self.service, self.owner),
        }
    }
}

fn foreign_service(interface: &Value) -> Option<String> {
    let (description, kind) = (
        interface["description"].text(),
        interface["interface_type"].text(),
    );
    let known = [
        ("AWS Lambda", "Lambda"),
        ("RDSNetworkInterface", "RDS"),
        ("VPC Endpoint", "VPC endpoint"),
        ("Interface for NAT Gateway", "NAT gateway"),
        ("EFS mount target", "EFS"),
        ("Amazon EKS", "EKS"),
        ("arn:aws:ecs", "ECS"),
        ("ELB ", "load balancer"),
        ("ElastiCache", "ElastiCache"),
    ];
    let by_description = known
        .iter()
        .find(|(start, _)| description.starts_with(start))
        .map(|(_, service)| *service);
    let is_foreign = interface["requester_managed"].is_true()
        || interface["instance_owner_id"].text().starts_with("amazon")
        || !matches!(kind, "" | "interface" | "efa" | "efa-only" | "trunk")
        || by_description.is_some() && interface["instance_id"].is_blank();
    let requester = interface["requester_id"]
        .some_text()
        .filter(|_| matches!(kind, "" | "interface"));
    is_foreign.then(|| by_description.or(requester).unwrap_or(kind).to_owned())
}

pub fn holding_of(reader: &Reader, interface: &Value) -> Read<Holding> {
    let (id, description) = (interface["id"].text(), interface["description"].text());
    let holding = |kind, id: &str, owner: &str, service: &str, changeable| Holding {
        holder: Holder {
            kind,
            id: id.to_owned(),
        },
        owner: owner.to_owned(),
        service: service.to_owned(),
        changeable,
        interfaces: vec![interface.clone()],
    };
    let Some(service) = foreign_service(interface) else {
        let instance = interface["instance_id"].some_text();
        return Ok(holding(
            Kind::Interface,
            id,
            instance.unwrap_or(id),
            instance.map_or("interface", |_| "instance"),
            true,
        ));
    };
    if let Some(name) = description
        .strip_prefix("ELB ")
        .filter(|name| name.contains('/'))
        && let Some(balancer) = reader
            .all(Kind::Balancer)?
            .into_iter()
            .find(|balancer| balancer["id"].text().ends_with(&format!("/{name}")))
    {
        return Ok(holding(
            Kind::Balancer,
            balancer["id"].text(),
            balancer["id"].text(),
            "load balancer",
            true,
        ));
    }
    if let Some(name) = description
        .strip_prefix("ElastiCache")
        .map(|name| name.trim_start_matches([' ', '+']))
    {
        let is_its = |id: &str| {
            name.strip_prefix(id).is_some_and(|node| {
                node.bytes()
                    .all(|byte| byte == b'-' || byte.is_ascii_digit())
            })
        };
        let clusters = reader
            .all(Kind::CacheCluster)?
            .into_iter()
            .filter(|cluster| is_its(cluster["id"].text()));
        if let Some(cluster) = clusters.max_by_key(|cluster| cluster["id"].text().len()) {
            return Ok(match cluster["replication_group_id"].some_text() {
                Some(group) => holding(
                    Kind::ReplicationGroup,
                    group,
                    group,
                    "replication group",
                    true,
                ),
                None => holding(
                    Kind::CacheCluster,
                    cluster["id"].text(),
                    cluster["id"].text(),
                    "cache cluster",
                    true,
                ),
            });
        }
    }
    Ok(holding(Kind::Interface, id, id, &service, false))
}

/// The holders of the interfaces in a group, subnet or VPC.
pub fn holdings(reader: &Reader, by: By, key: &str) -> Read<Vec<Holding>> {
    let each = reader
        .find(Kind::Interface, by, key)?
        .into_iter()
        .map(|interface| holding_of(reader, interface));
    let mut merged = std::collections::BTreeMap::<Holder, Holding>::new();
    for holding in driftscope_model::inventory::all_of(each)? {
        match merged.get_mut(&holding.holder) {
            Some(known) => known.interfaces.extend(holding.interfaces),
            None => drop(merged.insert(holding.holder.clone(), holding)),
        }
    }
    Ok(merged.into_values().collect())
}

/// A holder's groups as its own service reports them.
pub struct HeldGroups {
    pub groups: Vec<String>,
    /// Whether every change has taken effect on every member.
    pub settled: bool,
    pub pending: Value,
}

/// The clusters that make up a cache holder.
pub fn clusters_of<'a>(reader: &Reader<'a>, holder: &Holder) -> Read<Vec<&'a Value>> {
    let field = if holder.kind == Kind::ReplicationGroup {
        "replication_group_id"
    } else {
        "id"
    };
    Ok(reader
        .all(Kind::CacheCluster)?
        .into_iter()
        .filter(|cluster| cluster[field].text() == holder.id)
        .collect())
}

/// `None` when the holder has gone.
pub fn membership(reader: &Reader, holder: &Holder) -> Read<Option<HeldGroups>> {
    let texts = |groups: &Value| groups.texts().map(str::to_owned).collect();
    if matches!(holder.kind, Kind::Interface | Kind::Balancer) {
        let of = |object: &Value| HeldGroups {
            groups: texts(&object["security_groups"]),
            settled: true,
            pending: Value::Null,
        };
        return Ok(reader.get(holder.kind, &holder.id)?.map(of));
    }
    let (whole, clusters) = (
        reader.value(holder.kind, &holder.id),
        clusters_of(reader, holder),
    );
    let (whole, clusters) = (whole?, clusters?);
    Ok(clusters.first().map(|first| HeldGroups {
        groups: texts(&first["security_group_ids"]),
        settled: clusters
            .iter()
            .chain([&whole])
            .all(|cache| cache["status"].text() == "available")
            && clusters.iter().all(|cluster| {
                cluster["groups_settled"].is_true()
                    && cluster["security_group_ids"] == first["security_group_ids"]
            }),
        pending: first["pending"].clone(),
    }))
}
