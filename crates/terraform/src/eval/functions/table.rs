//! Every function of Terraform, OpenTofu and the AWS provider: its name, how much of its input it looks at, and its code.

use std::collections::HashMap;
use std::sync::LazyLock;

use md5::Md5;
use sha1::Sha1;
use sha2::{Sha256, Sha512};

use super::Needs::{self, Choice, Contents, Everything, Marks, Members, Part};
use super::Takes::{
    self, Any, AtApply, AtPlan, Bytes, File, One, Paid, Text, Texts, Three, Two, Within, Written,
};
use super::encodings::{self, base64_digest, hex_digest};
use super::{
    collections, dates, files, format, gzip, json, known, networks, numbers, paths, patterns,
    providers, sets, strings, yaml_decode, yaml_encode,
};
use crate::eval::convert::convert;
use crate::eval::marks::Secrecy;
use crate::eval::types::Type;

pub(super) fn function(name: &str) -> Option<(Needs, Takes)> {
    static BY_NAME: LazyLock<HashMap<&str, (Needs, Takes)>> = LazyLock::new(|| {
        FUNCTIONS
            .iter()
            .map(|&(name, needs, takes)| (name, (needs, takes)))
            .collect()
    });
    BY_NAME.get(name).copied()
}

#[rustfmt::skip]
const FUNCTIONS: &[(&str, Needs, Takes)] = &[
    ("bcrypt", Part, AtApply),
    ("timestamp", Part, AtApply),
    ("uuid", Part, AtApply),
    ("plantimestamp", Part, AtPlan),

    ("can", Part, Written(super::is_valid)),
    ("convert", Part, Written(super::converted)),
    ("try", Part, Written(super::first_valid)),
    ("ephemeralasnull", Marks, One(super::ephemeral_as_null)),
    ("issensitive", Marks, Within(super::is_sensitive)),
    ("nonsensitive", Marks, One(super::not_sensitive)),
    ("sensitive", Marks, One(|value| Ok(Secrecy::Sensitive.close(value.clone())))),

    ("tobool", Members, One(|value| convert(value, &Type::Bool))),
    ("tolist", Members, One(|value| convert(value, &Type::list(Type::Dynamic)))),
    ("tomap", Members, One(|value| convert(value, &Type::map(Type::Dynamic)))),
    ("tonumber", Members, One(|value| convert(value, &Type::Number))),
    ("toset", Contents, One(|value| convert(value, &Type::set(Type::Dynamic)))),
    ("tostring", Members, One(|value| convert(value, &Type::String))),

    ("alltrue", Contents, One(collections::all_true)),
    ("anytrue", Contents, One(collections::any_true)),
    ("chunklist", Members, Two(collections::chunks)),
    ("coalesce", Choice, Any(collections::coalesce)),
    ("coalescelist", Choice, Any(collections::coalesce_list)),
    ("compact", Everything, One(collections::compact)),
    ("concat", Members, Any(collections::concat)),
    ("contains", Contents, Paid(collections::contains)),
    ("distinct", Everything, One(collections::distinct)),
    ("element", Part, Two(collections::element)),
    ("flatten", Members, One(collections::flatten)),
    ("index", Contents, Paid(collections::index)),
    ("keys", Members, One(collections::keys)),
    ("length", Part, Paid(collections::length)),
    ("lookup", Part, Paid(collections::lookup)),
    ("matchkeys", Everything, Three(collections::match_keys)),
    ("merge", Members, Any(collections::merge)),
    ("one", Choice, One(collections::one)),
    ("reverse", Members, One(collections::reverse)),
    ("slice", Members, Three(collections::slice)),
    ("sort", Contents, One(collections::sort)),
    ("transpose", Everything, One(collections::transpose)),
    ("values", Members, One(collections::values)),
    ("zipmap", Members, Two(collections::zip)),
    // Terraform had these two before 0.15.
    ("list", Members, Any(collections::list)),
    ("map", Everything, Any(collections::map)),

    ("setintersection", Everything, Any(sets::intersection)),
    ("setproduct", Members, Paid(sets::product)),
    ("setsubtract", Everything, Two(sets::difference)),
    ("setunion", Contents, Any(sets::union)),

    ("abs", Everything, One(numbers::absolute)),
    ("ceil", Everything, One(numbers::ceiling)),
    ("floor", Everything, One(numbers::floor)),
    ("log", Everything, Two(numbers::logarithm)),
    ("max", Everything, Any(numbers::max)),
    ("min", Everything, Any(numbers::min)),
    ("parseint", Everything, Two(numbers::parse_whole)),
    ("pow", Everything, Two(numbers::power)),
    ("range", Everything, Paid(numbers::range)),
    ("signum", Everything, One(numbers::signum)),
    ("sum", Everything, One(numbers::sum)),

    ("chomp", Everything, Text(|text| known(text.trim_end_matches(['\r', '\n'])))),
    ("endswith", Everything, Texts(|text, end| known(text.ends_with(end)))),
    ("format", Everything, Paid(format::one)),
    ("formatlist", Contents, Paid(format::each)),
    ("indent", Everything, Paid(strings::indent)),
    ("join", Everything, Paid(strings::join)),
    ("lower", Everything, Text(strings::lower)),
    ("regex", Everything, Within(patterns::first)),
    ("regexall", Everything, Within(patterns::all)),
    ("replace", Everything, Within(patterns::replace)),
    ("split", Everything, Texts(strings::split)),
    ("startswith", Everything, Texts(|text, start| known(text.starts_with(start)))),
    ("strcontains", Everything, Texts(|text, part| known(text.contains(part)))),
    ("strrev", Everything, Text(strings::reverse)),
    ("substr", Everything, Three(strings::substring)),
    ("title", Everything, Text(strings::title)),
    ("trim", Everything, Texts(strings::trim)),
    ("trimprefix", Everything, Texts(|text, start| known(text.strip_prefix(start).unwrap_or(text)))),
    ("trimspace", Everything, Text(|text| known(text.trim()))),
    ("trimsuffix", Everything, Texts(|text, end| known(text.strip_suffix(end).unwrap_or(text)))),
    ("upper", Everything, Text(strings::upper)),

    ("base64decode", Everything, Text(encodings::base64_decode)),
    ("base64encode", Everything, Bytes(encodings::base64)),
    ("base64gunzip", Everything, Paid(gzip::unpack)),
    ("base64gzip", Everything, Paid(gzip::pack)),
    ("csvdecode", Everything, Paid(encodings::csv_decode)),
    ("jsondecode", Everything, Paid(json::decode)),
    ("jsonencode", Everything, One(|value| known(json::encode(value)?))),
    ("textdecodebase64", Everything, Texts(encodings::text_decode)),
    ("textencodebase64", Everything, Texts(encodings::text_encode)),
    ("urldecode", Everything, Text(encodings::url_decode)),
    ("urlencode", Everything, Bytes(encodings::url_encode)),
    ("yamldecode", Everything, Paid(yaml_decode::decode)),
    ("yamlencode", Everything, Paid(yaml_encode::encode)),

    ("base64sha256", Everything, Bytes(base64_digest::<Sha256>)),
    ("base64sha512", Everything, Bytes(base64_digest::<Sha512>)),
    ("md5", Everything, Bytes(hex_digest::<Md5>)),
    ("rsadecrypt", Everything, Paid(encodings::rsa_decrypt)),
    ("sha1", Everything, Bytes(hex_digest::<Sha1>)),
    ("sha256", Everything, Bytes(hex_digest::<Sha256>)),
    ("sha512", Everything, Bytes(hex_digest::<Sha512>)),
    ("uuidv5", Everything, Texts(encodings::named_uuid)),

    ("abspath", Everything, Within(paths::absolute)),
    ("basename", Everything, Text(paths::base_name)),
    ("dirname", Everything, Text(paths::directory_name)),
    ("pathexpand", Everything, Within(paths::expand)),
    ("file", Everything, Within(files::text)),
    ("filebase64", Everything, File(encodings::base64)),
    ("filebase64sha256", Everything, File(base64_digest::<Sha256>)),
    ("filebase64sha512", Everything, File(base64_digest::<Sha512>)),
    ("fileexists", Everything, Within(files::exists)),
    ("filemd5", Everything, File(hex_digest::<Md5>)),
    ("fileset", Everything, Within(files::matching)),
    ("filesha1", Everything, File(hex_digest::<Sha1>)),
    ("filesha256", Everything, File(hex_digest::<Sha256>)),
    ("filesha512", Everything, File(hex_digest::<Sha512>)),
    ("templatefile", Contents, Within(files::template_file)),
    ("templatestring", Contents, Within(files::template_string)),

    ("formatdate", Everything, Texts(dates::format)),
    ("timeadd", Everything, Texts(dates::add)),
    ("timecmp", Everything, Texts(dates::compare)),

    ("cidrcontains", Everything, Texts(networks::contains)),
    ("cidrhost", Everything, Two(networks::host)),
    ("cidrnetmask", Everything, One(networks::netmask)),
    ("cidrsubnet", Everything, Three(networks::subnet)),
    ("cidrsubnets", Everything, Any(networks::subnets)),

    ("provider::aws::arn_build", Everything, Any(providers::build_arn)),
    ("provider::aws::arn_parse", Everything, Text(providers::parse_arn)),
    ("provider::aws::trim_iam_role_path", Everything, Text(providers::trim_role_path)),
    ("provider::aws::user_agent", Everything, Three(providers::user_agent)),
    ("provider::terraform::decode_tfvars", Everything, Within(providers::decode_variables)),
];
