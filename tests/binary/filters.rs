//! EC2's filters, over a recorded reply that lists everything. Filters must all hold, each by any of its values.

use std::collections::BTreeMap;

use roxmltree::{Document, Node};

fn children<'a>(parent: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(move |it| it.has_tag_name(name))
}

/// The listed objects. Instances come within their reservations.
fn objects<'a>(reply: Node<'a, 'a>) -> Vec<Node<'a, 'a>> {
    let items = reply.children().flat_map(|list| children(list, "item"));
    let within = |item| match children(item, "instancesSet").next() {
        Some(instances) => children(instances, "item").collect(),
        None => vec![item],
    };
    items.flat_map(within).collect()
}

/// `group-id` reads an object's own `groupId`, or those of the groups that it has.
fn has(object: Node, filter: &str, values: &[&String]) -> bool {
    let is_field = |node: &Node| {
        let name = node.tag_name().name();
        name.eq_ignore_ascii_case(&filter.replace('-', ""))
    };
    let groups = children(object, "groupSet").flat_map(|groups| groups.descendants());
    let mut fields = object.children().chain(groups).filter(is_field);
    fields.any(|field| values.iter().any(|value| field.text() == Some(value)))
}

pub fn apply(reply: &str, parameters: &BTreeMap<String, String>) -> String {
    let mut filters = Vec::new();
    while let Some(name) = parameters.get(&format!("Filter.{}.Name", filters.len() + 1)) {
        let start = format!("Filter.{}.Value.", filters.len() + 1);
        let values = parameters.iter().filter(|(key, _)| key.starts_with(&start));
        filters.push((name, values.map(|(_, value)| value).collect::<Vec<_>>()));
    }
    let document = Document::parse(reply).unwrap();
    let mut kept = reply.to_owned();
    for object in objects(document.root_element()).into_iter().rev() {
        if !filters
            .iter()
            .all(|(name, values)| has(object, name, values))
        {
            kept.replace_range(object.range(), "");
        }
    }
    kept
}

#[test]
fn a_filter_takes_any_of_its_values_and_only_from_the_object_itself() {
    let group = |id: &str| format!("<item><groupId>{id}</groupId></item>");
    let holder = |id| {
        format!(
            "<item><groupSet>{}{}</groupSet></item>",
            group("sg-0"),
            group(id)
        )
    };
    let naming = format!(
        "<item><groupId>sg-4</groupId><groups>{}</groups></item>",
        group("sg-1")
    );
    let reply = |items: &[&str]| format!("<Reply><set>{}</set></Reply>", items.concat());
    let (first, other) = (holder("sg-1"), holder("sg-3"));
    let all = reply(&[&first, &other, &naming, &group("sg-2")]);
    let query = b"Filter.1.Name=group-id&Filter.1.Value.1=sg-1&Filter.1.Value.2=sg-2";
    let parameters = form_urlencoded::parse(query).into_owned().collect();
    assert_eq!(apply(&all, &parameters), reply(&[&first, &group("sg-2")]));
    assert_eq!(apply(&all, &BTreeMap::new()), all);
}
