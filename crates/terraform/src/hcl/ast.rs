//! One syntax tree for native and JSON configuration, with the byte spans that edits need.

use std::fmt;
use std::sync::Arc;

use driftscope_model::{Key, Value};
pub use hcl_edit::expr::{BinaryOperator, UnaryOperator};

pub type Span = std::ops::Range<usize>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Relative to the root module.
    pub file: Arc<str>,
    pub line: usize,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub value: Expr,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub body: Body,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub form: Form,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Form {
    Literal(Value),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    /// Parts that are joined into a string.
    Template(Vec<Expr>),
    Name(String),
    Traversal(Box<Expr>, Vec<Accessor>),
    Call {
        name: String,
        arguments: Vec<Expr>,
        expand: bool,
    },
    Conditional(Box<[Expr; 3]>),
    Unary(UnaryOperator, Box<Expr>),
    Binary(BinaryOperator, Box<[Expr; 2]>),
    For(Box<For>),
}

#[derive(Clone, Debug)]
pub struct For {
    pub key_name: Option<String>,
    pub value_name: String,
    pub collection: Expr,
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    pub grouped: bool,
    /// A template's `%{ for }`, whose results are joined.
    pub is_directive: bool,
}

#[derive(Clone, Debug)]
pub enum Accessor {
    Field(String),
    Index(Expr),
    /// `[*]`, which takes all that follows.
    Splat,
    /// `.*`, which takes only the fields that follow.
    FieldSplat,
}

#[derive(Clone)]
pub struct Lines {
    file: Arc<str>,
    starts: Vec<usize>,
}

impl Lines {
    pub fn new(file: &str, text: &str) -> Self {
        Self {
            file: file.into(),
            starts: text
                .match_indices('\n')
                .map(|(offset, _)| offset + 1)
                .collect(),
        }
    }

    /// The offset at which a line starts. The first line is 1.
    pub fn start_of(&self, line: usize) -> Option<usize> {
        match line {
            0 => None,
            1 => Some(0),
            _ => self.starts.get(line - 2).copied(),
        }
    }

    pub fn place(&self, span: Span) -> Place {
        Place {
            file: self.file.clone(),
            line: self.starts.partition_point(|start| *start <= span.start) + 1,
            span,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Body {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes
            .iter()
            .find(|attribute| attribute.name == name)
    }

    pub fn expr(&self, name: &str) -> Option<&Expr> {
        self.attribute(name).map(|attribute| &attribute.value)
    }

    pub fn literal(&self, name: &str) -> &Value {
        self.expr(name)
            .and_then(Expr::literal)
            .unwrap_or(&driftscope_model::value::NULL)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn block(&self, kind: &str) -> Option<&Block> {
        self.blocks.iter().find(|block| block.kind == kind)
    }

    /// Every attribute, nested blocks included.
    pub fn all_attributes(&self) -> Vec<&Attribute> {
        self.attributes
            .iter()
            .chain(
                self.blocks
                    .iter()
                    .flat_map(|block| block.body.all_attributes()),
            )
            .collect()
    }
}

impl Block {
    pub fn label(&self, index: usize) -> &str {
        self.labels.get(index).map_or("", String::as_str)
    }

    /// The name that a nested block sets, which for `dynamic` is its label.
    pub fn sets(&self) -> &str {
        if self.kind == "dynamic" {
            self.label(0)
        } else {
            &self.kind
        }
    }

    /// Where the block sets `name`, as an attribute or a nested block.
    pub fn place_of(&self, name: &str) -> Option<&Place> {
        let nested = || {
            self.body
                .blocks
                .iter()
                .find(|block| block.sets() == name)
                .map(|block| &block.place)
        };
        self.body
            .attribute(name)
            .map(|attribute| &attribute.place)
            .or_else(nested)
    }
}

impl Expr {
    pub fn literal(&self) -> Option<&Value> {
        match &self.form {
            Form::Literal(value) => Some(value),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Expr] {
        match &self.form {
            Form::List(items) => items,
            _ => &[],
        }
    }

    pub fn children(&self) -> Vec<&Expr> {
        match &self.form {
            Form::Literal(_) | Form::Name(_) => Vec::new(),
            Form::List(items)
            | Form::Template(items)
            | Form::Call {
                arguments: items, ..
            } => items.iter().collect(),
            Form::Object(pairs) => pairs.iter().flat_map(|(key, value)| [key, value]).collect(),
            Form::Traversal(root, accesses) => {
                let indexes = accesses.iter().filter_map(|access| {
                    if let Accessor::Index(index) = access {
                        Some(index)
                    } else {
                        None
                    }
                });
                std::iter::once(&**root).chain(indexes).collect()
            }
            Form::Conditional(parts) => parts.iter().collect(),
            Form::Unary(_, operand) => vec![operand],
            Form::Binary(_, operands) => operands.iter().collect(),
            Form::For(each) => [&each.collection, &each.value]
                .into_iter()
                .chain(&each.key)
                .chain(&each.condition)
                .collect(),
        }
    }

    /// This expression and all inside it.
    pub fn descendants(&self) -> Vec<&Expr> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(expression) = all.get(next) {
            all.extend(expression.children());
            next += 1;
        }
        all
    }

    /// The leading names of a reference: `["var", "size"]` for `var.size[0].x`.
    pub fn names(&self) -> Vec<&str> {
        match &self.form {
            Form::Name(name) => vec![name],
            Form::Traversal(root, accesses) if matches!(root.form, Form::Name(_)) => {
                let fields = accesses.iter().map_while(|access| {
                    if let Accessor::Field(name) = access {
                        Some(name.as_str())
                    } else {
                        None
                    }
                });
                root.names().into_iter().chain(fields).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A reference with constant keys as text, as `moved`, `provider` and `ignore_changes` take them. It may be quoted.
    pub fn reference(&self) -> Option<String> {
        match &self.form {
            Form::Name(name) => Some(name.clone()),
            Form::Literal(text) => text.some_text().map(str::to_owned),
            Form::Traversal(root, accesses) => {
                accesses
                    .iter()
                    .try_fold(root.reference()?, |text, access| match access {
                        Accessor::Field(name) => Some(format!("{text}.{name}")),
                        Accessor::Index(index) => {
                            Some(format!("{text}{}", Key::from(index.literal()?)))
                        }
                        _ => None,
                    })
            }
            _ => None,
        }
    }
}
