//! One field of a model, read from its attributes.

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, ExprUnary, Lit, LitStr, Path, Type, UnOp};

use crate::attributes::{Foreign, Setting, settings};
use crate::errors::Errors;
use crate::literal::Literal;

const OPTIONS: [&str; 7] = ["default", "sensitive", "skip", "soft_delete", "tenant", "was", "with"];

pub struct Member<'a> {
    /// The field as written, with its type and attributes.
    pub syntax: &'a syn::Field,
    pub ident: &'a Ident,
    /// Without `r#`.
    pub name: String,
    /// In the table's module.
    pub column: Ident,
    pub role: Role,
    pub with: Option<Path>,
    pub deserialize_as: Option<Type>,
    pub soft_delete: Option<Ident>,
    pub tenant: Option<Ident>,
    pub default: Option<Fallback>,
    pub was: Vec<String>,
}

/// What is captured of a field.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Visible,
    Sensitive,
    Embedded,
    Skipped,
    /// It has a `select_expression`.
    Computed,
}

/// A `default = …`.
pub struct Fallback {
    /// `None` for `[]`.
    pub literal: Option<Literal>,
    pub span: Span,
}

impl<'a> Member<'a> {
    pub fn read(syntax: &'a syn::Field, errors: &mut Errors) -> Option<Self> {
        let ident = syntax.ident.as_ref()?;
        let diesel = Foreign::read(&syntax.attrs, "diesel");
        let settings = settings(&syntax.attrs, "resource", errors);
        let has = |key: &str| settings.iter().any(|setting| setting.key == key);
        let role = match () {
            () if has("skip") => Role::Skipped,
            () if diesel.find("select_expression").is_some() => Role::Computed,
            () if diesel.find("embed").is_some() => Role::Embedded,
            () if has("sensitive") => Role::Sensitive,
            () => Role::Visible,
        };
        let mut member = Self {
            syntax,
            ident,
            name: ident.unraw().to_string(),
            column: column_name(&diesel).unwrap_or_else(|| ident.clone()),
            role,
            with: None,
            deserialize_as: diesel.value("deserialize_as"),
            soft_delete: None,
            tenant: None,
            default: None,
            was: Vec::new(),
        };
        for setting in &settings {
            errors.keep(member.suits(setting).and_then(|()| member.apply(setting)));
        }
        Some(member)
    }

    pub fn has_column(&self) -> bool {
        matches!(self.role, Role::Visible | Role::Sensitive)
    }

    pub fn is_in_record(&self) -> bool {
        matches!(self.role, Role::Visible | Role::Embedded)
    }

    /// Refuses a known option that the field's role rules out.
    fn suits(&self, setting: &Setting) -> syn::Result<()> {
        let option = setting.name();
        let problem = match (self.role, option.as_str()) {
            (_, option) if !OPTIONS.contains(&option) => return Ok(()),
            (Role::Visible, _) | (_, "skip") | (Role::Sensitive, "sensitive" | "was") => {
                return Ok(());
            }
            (Role::Sensitive, "tenant") => {
                "the tenant cannot be sensitive: every event carries it".into()
            }
            (Role::Sensitive, "soft_delete") => {
                "the soft delete field cannot be sensitive: its value tells a delete from an update"
                    .into()
            }
            (Role::Sensitive, _) => format!(
                "a sensitive field's value is never captured, so it has no use for `{option}`"
            ),
            (Role::Skipped, _) => format!(
                "a skipped field is not captured at all; remove either `skip` or `{option}`"
            ),
            (Role::Computed, _) => format!(
                "a field with `select_expression` has no column and is not captured, so it cannot have `{option}`"
            ),
            (Role::Embedded, "tenant" | "soft_delete") => {
                format!("`{option}` is for a field of one column, and this is a group of them")
            }
            (Role::Embedded, _) => format!("put `{option}` on the fields of the embedded struct"),
        };
        Err(syn::Error::new(setting.key.span(), problem))
    }

    fn apply(&mut self, setting: &Setting) -> syn::Result<()> {
        match setting.name().as_str() {
            "sensitive" | "skip" => setting.flag().map(drop),
            "soft_delete" => setting.once(&mut self.soft_delete, setting.flag()),
            "tenant" => setting.once(&mut self.tenant, setting.flag()),
            "with" => setting.once(&mut self.with, setting.value("with = module")),
            "default" => {
                setting.once(&mut self.default, setting.value("default = 0").and_then(fallback))
            }
            "was" => {
                let form = "was = \"old_column\"";
                let column = setting.value::<LitStr>(form)?.value();
                if column.is_empty() || column.contains('\0') {
                    return Err(setting.misshapen(form));
                }
                self.was.push(column);
                Ok(())
            }
            "history" | "name" | "table" | "capture" | "replica" | "derive" | "draft" | "patch" => {
                Err(syn::Error::new(
                    setting.key.span(),
                    format!("`{}` goes on the struct, not on a field", setting.key),
                ))
            }
            _ => Err(setting.unknown("option", &OPTIONS)),
        }
    }
}

/// Diesel takes an identifier or a string.
fn column_name(diesel: &Foreign) -> Option<Ident> {
    diesel.value("column_name").or_else(|| {
        let name: LitStr = diesel.value("column_name")?;
        let mut ident: Ident =
            syn::parse_str(&format!("r#{}", name.value().trim_start_matches("r#"))).ok()?;
        ident.set_span(name.span());
        Some(ident)
    })
}

fn fallback(expression: Expr) -> syn::Result<Fallback> {
    let refuse = |message: String| syn::Error::new_spanned(&expression, message);
    let (sign, unsigned) = match &expression {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => ("-", &**expr),
        other => ("", other),
    };
    let number = |digits: &str| Literal::number(&format!("{sign}{digits}")).map_err(refuse);
    let literal = match unsigned {
        Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) => Some(number(int.base10_digits())?),
        Expr::Lit(ExprLit { lit: Lit::Float(float), .. }) => Some(number(float.base10_digits())?),
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if sign.is_empty() => {
            Some(Literal::Text(text.value()))
        }
        Expr::Lit(ExprLit { lit: Lit::Bool(flag), .. }) if sign.is_empty() => {
            Some(Literal::Bool(flag.value))
        }
        Expr::Array(array) if array.elems.is_empty() && sign.is_empty() => None,
        _ => {
            return Err(refuse(
                "a default is a number, `true`, `false`, `[]`, or a string such as an enum's label or a date; an `Option` needs none".into(),
            ));
        }
    };
    Ok(Fallback { literal, span: unsigned.span() })
}
