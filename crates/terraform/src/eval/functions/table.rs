//! Every function that is evaluated here: its name, how much of its input must be known, and what it takes.

use base64::prelude::{BASE64_STANDARD, Engine};
use driftscope_model::{Value, text};
use sha1::{Digest, Sha1};

use super::Needs::{Arguments, Everything, NoNulls, Nothing, Size};
use super::Takes::{
    Any, File, List, Network, Number, Numbers, One, Pattern, Text, Texts, Three, Two,
};
use super::{FileUse, Needs, PatternUse, Takes, collections, known, numbers, strings};

pub(super) fn function(name: &str) -> Option<(Needs, Takes)> {
    Some(match name {
        "coalesce" => (Nothing, Any(collections::coalesce)),
        "coalescelist" => (Nothing, Any(collections::coalesce_list)),
        "element" => (Nothing, Two(collections::element)),
        "lookup" => (Nothing, Any(collections::lookup)),
        "one" => (Nothing, One(collections::one)),
        "ephemeralasnull" => (Nothing, One(|value| known(value))),
        "length" => (Size, One(collections::length)),

        "chunklist" => (Arguments, Two(collections::chunks)),
        "concat" => (Arguments, Any(collections::concat)),
        "flatten" => (Arguments, List(collections::flatten)),
        "keys" => (Arguments, One(collections::keys)),
        "list" => (Arguments, Any(|items| known(items.to_vec()))),
        "merge" => (Arguments, Any(collections::merge)),
        "reverse" => (Arguments, List(|items| items.iter().rev().collect())),
        "setproduct" => (Arguments, Any(collections::product)),
        "setunion" => (Arguments, Any(collections::union)),
        "slice" => (Arguments, Three(collections::slice)),
        "sort" => (Arguments, List(collections::sort)),
        "tolist" => (Arguments, One(collections::to_list)),
        "tomap" => (Arguments, One(collections::to_map)),
        "toset" => (Arguments, One(collections::to_set)),
        "values" => (Arguments, One(collections::values)),
        "zipmap" => (Arguments, Two(collections::zip)),

        "alltrue" => (
            Everything,
            List(|all| all.iter().all(Value::is_true).into()),
        ),
        "anytrue" => (
            Everything,
            List(|all| all.iter().any(Value::is_true).into()),
        ),
        "compact" => (Everything, List(collections::compact)),
        "contains" => (Everything, Two(collections::contains)),
        "distinct" => (Everything, List(collections::distinct)),
        "index" => (Everything, Two(collections::index)),
        "map" => (Everything, Any(collections::map)),
        "setintersection" => (Everything, Any(collections::intersection)),
        "setsubtract" => (Everything, Any(collections::difference)),

        "tobool" => (
            Everything,
            One(|value| strings::convert(value, Value::boolean)),
        ),
        "tonumber" => (
            Everything,
            One(|value| strings::convert(value, Value::number)),
        ),
        "tostring" => (
            Everything,
            One(|value| strings::convert(value, Value::scalar)),
        ),
        "jsondecode" => (Everything, One(strings::json_decode)),
        "jsonencode" => (Everything, One(strings::json_encode)),
        "base64decode" => (Everything, Text(strings::base64_decode)),
        "base64encode" => (NoNulls, Text(|text| known(BASE64_STANDARD.encode(text)))),
        "sha1" => (
            Everything,
            Text(|text| known(hex::encode(Sha1::digest(text)))),
        ),
        "sha256" => (Everything, Text(|value| known(text::digest(value)))),

        "basename" => (Everything, Text(strings::basename)),
        "chomp" => (Everything, Text(strings::chomp)),
        "endswith" => (Everything, Texts(|text, end| known(text.ends_with(end)))),
        "format" => (Everything, Any(strings::format_one)),
        "formatlist" => (Everything, Any(strings::format_list)),
        "join" => (Everything, Two(strings::join)),
        "lower" => (NoNulls, Text(|text| known(text.to_lowercase()))),
        "regex" => (NoNulls, Pattern(PatternUse::First)),
        "regexall" => (Everything, Pattern(PatternUse::All)),
        "replace" => (NoNulls, Pattern(PatternUse::Replace)),
        "split" => (NoNulls, Texts(strings::split)),
        "startswith" => (
            Everything,
            Texts(|text, start| known(text.starts_with(start))),
        ),
        "strcontains" => (Everything, Texts(|text, part| known(text.contains(part)))),
        "substr" => (NoNulls, Three(strings::substring)),
        "title" => (Everything, Text(strings::title)),
        "trim" => (Everything, Texts(strings::trim)),
        "trimprefix" => (Everything, Texts(strings::trim_prefix)),
        "trimspace" => (NoNulls, Text(|text| known(text.trim()))),
        "trimsuffix" => (Everything, Texts(strings::trim_suffix)),
        "upper" => (NoNulls, Text(|text| known(text.to_uppercase()))),

        "abs" => (Everything, Number(f64::abs)),
        "ceil" => (Everything, Number(f64::ceil)),
        "floor" => (Everything, Number(f64::floor)),
        "max" => (Everything, Numbers(numbers::max)),
        "min" => (Everything, Numbers(numbers::min)),
        "pow" => (Everything, Two(numbers::power)),
        "range" => (Everything, Numbers(numbers::range)),
        "sum" => (Everything, One(numbers::sum)),

        "cidrhost" => (Everything, Network(numbers::host)),
        "cidrnetmask" => (Everything, Network(numbers::netmask)),
        "cidrsubnet" => (Everything, Network(numbers::subnet)),
        "cidrsubnets" => (Everything, Network(numbers::subnets)),

        "file" => (Everything, File(FileUse::Verbatim)),
        "filebase64" => (Everything, File(FileUse::Base64)),
        "templatefile" => (Everything, File(FileUse::Template)),
        _ => return None,
    })
}
