//! Function calls: those that need the evaluator, numbers and networks. One that is not here gives an unknown.

use driftscope_model::Value;
use ipnet::IpNet;

use super::expression::{is_opaque, unknown};
use super::{
    Derivation, Evaluated, Evaluator, Frame, Invalid, LARGEST_COUNT, Origin, Trail, collections,
    strings,
};
use crate::hcl::{self, Expr};

#[derive(Clone, Copy)]
pub(super) struct Arguments<'a> {
    pub expressions: &'a [Expr],
    /// The last is followed by `...`.
    pub expand: bool,
}

impl Evaluator<'_> {
    /// Evaluates a `Form::Call`, and notes it in the trail.
    pub(super) fn call(
        &mut self,
        name: &str,
        arguments: Arguments,
        whole: &Expr,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Evaluated {
        let mut parts = Trail::new();
        let outcome = self.apply(name, arguments, frame, &mut parts);
        let value = outcome.as_ref().unwrap_or(&Value::Null);
        let step = Derivation::Call(name.to_owned());
        trail.push(Origin::new(step, &frame.file, &whole.span, value, parts));
        outcome
    }

    fn apply(
        &mut self,
        name: &str,
        given: Arguments,
        frame: &Frame,
        trail: &mut Trail,
    ) -> Evaluated {
        if matches!(name, "try" | "can") {
            let first = given
                .expressions
                .iter()
                .find_map(|expression| self.evaluate(expression, frame, trail).ok());
            return match first {
                Some(value) if value.is_unknown() || name == "try" => Ok(value),
                first if name == "can" => Ok(first.is_some().into()),
                _ => Err(Invalid),
            };
        }
        let mut arguments = given
            .expressions
            .iter()
            .map(|argument| self.evaluate(argument, frame, trail))
            .collect::<Result<Vec<_>, _>>()?;
        if given.expand {
            match arguments.pop() {
                Some(last) if last.is_list() => arguments.extend_from_slice(last.items()),
                _ => return unknown(),
            }
        }
        if let Some(outcome) = collections::pick(name, &arguments) {
            return outcome;
        }
        if arguments
            .iter()
            .any(|argument| is_opaque(argument) || self.weigh(argument).is_none())
        {
            return unknown();
        }
        let value = match collections::rearrange(name, &arguments) {
            Some(outcome) => outcome?,
            None if arguments.iter().any(|argument| argument.any(&is_opaque)) => return unknown(),
            None => on_known(name, &arguments)
                .or_else(|| self.read_file(name, &arguments, frame, trail))
                .unwrap_or_else(unknown)?,
        };
        if self.weigh(&value).is_none() {
            return unknown();
        }
        Ok(value)
    }

    fn read_file(
        &mut self,
        name: &str,
        arguments: &[Value],
        frame: &Frame,
        trail: &mut Trail,
    ) -> Option<Evaluated> {
        if !matches!(name, "file" | "filebase64" | "templatefile") {
            return None;
        }
        let text = self
            .inputs
            .files
            .read(arguments.first()?.some_text()?)
            .ok()?;
        self.spend(1000 + text.len())?;
        match name {
            "file" => Some(Ok(Value::String(text))),
            "filebase64" => strings::call("base64encode", &[Value::String(text)]),
            _ => {
                let template = hcl::parse_template(&text)?;
                let variables = arguments.get(1)?.entries().iter();
                let bindings = variables
                    .map(|(name, value)| (name.clone(), value.clone(), Trail::new()))
                    .collect();
                self.evaluate(
                    &template,
                    &Frame {
                        scope: frame.scope,
                        file: "".into(),
                        bindings,
                    },
                    trail,
                )
                .ok()
                .map(Ok)
            }
        }
    }
}

/// The functions that need every part of their arguments, and nothing else.
fn on_known(name: &str, arguments: &[Value]) -> Option<Evaluated> {
    collections::inspect(name, arguments)
        .or_else(|| strings::call(name, arguments))
        .or_else(|| arithmetic(name, arguments).map(Ok))
        .or_else(|| network(name, arguments).map(Ok))
}

fn arithmetic(name: &str, arguments: &[Value]) -> Option<Value> {
    let arguments = if name == "sum" {
        arguments.first()?.items()
    } else {
        arguments
    };
    let numbers = arguments
        .iter()
        .map(Value::number)
        .collect::<Option<Vec<_>>>()?;
    let range = |start: f64, end: f64, step: f64| {
        let length = ((end - start) / step).ceil().max(0.0);
        (length <= LARGEST_COUNT as f64).then(|| {
            (0..length as usize)
                .map(|index| start + step * index as f64)
                .collect()
        })
    };
    Some(Value::from(match (name, &numbers[..]) {
        ("abs", [number]) => number.abs(),
        ("ceil", [number]) => number.ceil(),
        ("floor", [number]) => number.floor(),
        ("pow", [base, power]) => base.powf(*power),
        ("min", _) => numbers.iter().copied().reduce(f64::min)?,
        ("max", _) => numbers.iter().copied().reduce(f64::max)?,
        ("sum", [_, ..]) => numbers.iter().sum(),
        ("range", [end]) => return range(0.0, *end, end.signum()),
        ("range", [start, end]) => return range(*start, *end, (end - start).signum()),
        ("range", [start, end, step]) if *step != 0.0 => return range(*start, *end, *step),
        _ => return None,
    }))
}

fn network(name: &str, arguments: &[Value]) -> Option<Value> {
    let network = arguments.first()?.text().parse::<IpNet>().ok()?.trunc();
    let numbers = arguments[1..]
        .iter()
        .map(Value::int)
        .collect::<Option<Vec<_>>>()?;
    let host_bits = u32::from(network.max_prefix_len() - network.prefix_len());
    let address = |offset: u128| -> Option<std::net::IpAddr> {
        (offset.checked_shr(host_bits).unwrap_or(0) == 0).then(|| match network {
            IpNet::V4(network) => {
                std::net::Ipv4Addr::from(u32::from(network.addr()) + offset as u32).into()
            }
            IpNet::V6(network) => {
                std::net::Ipv6Addr::from(u128::from(network.addr()) + offset).into()
            }
        })
    };
    let size = |bits: i64| 1u128.checked_shl(host_bits.checked_sub(bits.try_into().ok()?)?);
    let subnet = |offset: u128, bits: i64| {
        Some(Value::from(format!(
            "{}/{}",
            address(offset)?,
            i64::from(network.prefix_len()) + bits
        )))
    };
    match (name, &numbers[..]) {
        ("cidrsubnet", [bits, index]) => {
            subnet(size(*bits)?.checked_mul((*index).try_into().ok()?)?, *bits)
        }
        ("cidrhost", [index @ ..0]) => Some(
            address(size(0)?.checked_sub(index.unsigned_abs().into())?)?
                .to_string()
                .into(),
        ),
        ("cidrhost", [index]) => Some(address((*index).try_into().ok()?)?.to_string().into()),
        ("cidrnetmask", []) => Some(network.netmask().to_string().into()),
        ("cidrsubnets", all) => {
            let mut next = 0u128;
            let allocate = |bits: &i64| {
                let start = next.checked_next_multiple_of(size(*bits)?)?;
                next = start.checked_add(size(*bits)?)?;
                subnet(start, *bits)
            };
            all.iter().map(allocate).collect()
        }
        _ => None,
    }
}
