//! The functions of the AWS provider, and of the one that is built into Terraform.

use super::{all_of, exactly, known};
use crate::eval::Failure::{self, Invalid};
use crate::eval::datum::{Datum, Fields};
use crate::eval::{Computed, Evaluator, Frame, Trail};
use crate::hcl;

const ARN_FIELDS: [&str; 5] = ["partition", "service", "region", "account_id", "resource"];

fn arn_fields(arn: &str) -> Result<[&str; 5], Failure> {
    let fields = arn
        .strip_prefix("arn:")
        .ok_or(Invalid)?
        .splitn(ARN_FIELDS.len(), ':');
    Vec::from_iter(fields).try_into().or(Err(Invalid))
}

pub fn build_arn(fields: &[Datum]) -> Computed {
    let fields = all_of(exactly::<{ ARN_FIELDS.len() }>(fields)?, Datum::string)?;
    known(format!("arn:{}", fields.join(":")))
}

pub fn parse_arn(arn: &str) -> Computed {
    Ok(Datum::object(
        ARN_FIELDS
            .into_iter()
            .zip(arn_fields(arn)?.map(Datum::from)),
    ))
}

pub fn trim_role_path(arn: &str) -> Computed {
    match arn_fields(arn)? {
        [partition, "iam", "", account, resource] if resource.starts_with("role/") => {
            let name = resource.rsplit('/').next().unwrap_or_default();
            known(format!("arn:{partition}:iam::{account}:role/{name}"))
        }
        _ => Err(Invalid),
    }
}

pub fn user_agent(product: &Datum, version: &Datum, comment: &Datum) -> Computed {
    match [
        &*product.string()?,
        &*version.string()?,
        &*comment.string()?,
    ] {
        ["", _, _] => Err(Invalid),
        [product, "", ""] => known(product),
        [product, "", comment] => known(format!("{product} ({comment})")),
        [product, version, ""] => known(format!("{product}/{version}")),
        [product, version, comment] => known(format!("{product}/{version} ({comment})")),
    }
}

pub fn decode_variables(evaluator: &mut Evaluator, arguments: &[Datum], _: &mut Trail) -> Computed {
    let [text] = exactly(arguments)?;
    let text = text.string()?;
    evaluator.budget.spend(4 * text.len())?;
    let body = hcl::parse("", &text).or(Err(Failure::Unknown))?;
    let mut fields = Fields::new();
    for attribute in &body.attributes {
        let value = evaluator.evaluate(
            &attribute.value,
            &Frame::of(0, "".into()),
            &mut Trail::new(),
        );
        fields.insert(attribute.name.as_str().into(), value?);
    }
    body.blocks
        .is_empty()
        .then(|| Datum::object(fields))
        .ok_or(Invalid)
}
