//! Compiles and evaluates CEL. All of it must run in `meter::isolated`.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};
use cel::common::types::CelBool;
use cel::{Context, Env, ExecutionError, IdedExpr, Value, extensions};

use super::facts::{RESOURCE, Scope, VARIABLES};
use super::meter::{self, BUILT, COPIED, Excess};
use crate::text;

/// In characters, as in the schema.
const LONGEST: usize = 4096;
const LONGEST_COMPLAINT: usize = 200;
/// One call can build the square of its input, before the meter sees it.
const UNBOUNDED: [&str; 2] = ["join", "replace"];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(true);
    env.add_extension(extensions::strings).and_then(|()| meter::install(&mut env)).expect("their names are distinct");
    Arc::new(env)
});

pub struct Expression {
    tree: IdedExpr,
    names: Names,
}

impl Expression {
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.chars().count() > LONGEST {
            return Err(format!("it is over {LONGEST} characters long"));
        }
        let mut tree = ENV.parser().parse(source).map_err(|errors| match errors.errors.into_iter().next() {
            Some(error) => {
                format!("line {}, column {}: {}", error.pos.0, error.pos.1, text::cut(error.msg, LONGEST_COMPLAINT))
            }
            None => "it is not CEL".to_owned(),
        })?;
        let mut names = Names::default();
        names.visit(&mut tree)?;
        Ok(Self { tree, names })
    }

    pub fn is_per_resource(&self) -> bool {
        self.names.uses_resource
    }

    pub fn evaluate(&self, scope: &Scope) -> Result<bool, String> {
        let mut context = Context::with_env(ENV.clone());
        context.set_variable_resolver(scope);
        meter::start_evaluation(scope.facts.weight);
        let result = Value::resolve_val(&self.tree, &context);
        match (meter::excess(), result) {
            (Some(Excess::Time), _) => Err("it takes too long".into()),
            (Some(Excess::Memory), _) => Err("it takes too much memory".into()),
            (None, Err(error)) => Err(self.describe(&error)),
            (None, Ok(value)) => match value.downcast_ref::<CelBool>() {
                Some(truth) => Ok(*truth.inner()),
                None => Err(format!("it gives a value of type {}, and not true or false", value.get_type().name())),
            },
        }
    }

    /// The library's messages quote values, so only types and the expression's own words are passed on.
    fn describe(&self, error: &ExecutionError) -> String {
        use ExecutionError as E;
        match error {
            E::NoSuchKey(key) if self.names.fields.contains(key.as_str()) => format!("there is no field {key}"),
            E::NoSuchKey(_) => "a map lacks the key that is looked up".into(),
            E::NoSuchOverload(overload) => match (overload.function(), overload.argument_types()) {
                ("_._", [operand, _]) => format!("it asks for a field of a value of type {operand}"),
                (function, types) => {
                    format!("{} does not take ({})", function.trim_matches(['_', '@']), types.join(", "))
                }
            },
            E::FunctionError { function, .. } => format!("the function {function} failed"),
            E::IndexOutOfBounds(_) => "an index is out of bounds".into(),
            E::DivisionByZero(_) | E::RemainderByZero(_) => "it divides by zero".into(),
            E::Overflow(..) => "a number overflows".into(),
            E::DuplicateKey(_) => "a map has a key twice".into(),
            _ => "a value has the wrong type".into(),
        }
    }
}

/// A walk that checks each name, which the parser doesn't, and attaches the meter.
#[derive(Default)]
struct Names {
    /// The variables of the enclosing macros.
    bound: Vec<String>,
    fields: HashSet<String>,
    uses_resource: bool,
}

impl Names {
    fn visit(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        match &mut node.expr {
            Expr::Literal(_) => {}
            Expr::Ident(name) if self.is_variable(name) => {
                self.uses_resource |= name == RESOURCE && !self.bound.contains(name);
            }
            // Such as the name of a type.
            Expr::Ident(name) if is_declared(Expr::Ident(name.clone())) => {}
            Expr::Ident(name) => return Err(format!("{name} is none of the variables {}", VARIABLES.join(", "))),
            Expr::Select(select) => {
                self.fields.insert(select.field.clone());
                self.visit(&mut select.operand)?;
            }
            Expr::Call(call) => {
                self.visit_call(call)?;
                if !call.args.iter().any(is_accumulator) {
                    meter::attach(BUILT, node);
                }
            }
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.visit_copied(element))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else { return Err("it is not CEL".into()) };
                    self.visit_copied(&mut entry.key)?;
                    self.visit_copied(&mut entry.value)?;
                }
            }
            Expr::Comprehension(each) => {
                self.visit(&mut each.iter_range)?;
                meter::attach(BUILT, &mut each.iter_range);
                self.visit_copied(&mut each.accu_init)?;
                let outer = self.bound.len();
                self.bound.extend([each.iter_var.clone(), each.accu_var.clone()]);
                self.visit(&mut each.loop_cond)?;
                self.visit(&mut each.loop_step)?;
                if !is_accumulator(&each.result) {
                    self.visit_copied(&mut each.result)?;
                }
                self.bound.truncate(outer);
            }
            Expr::Struct(_) | Expr::Unspecified => {
                return Err("it builds a message, and there are no such types".into());
            }
        }
        Ok(())
    }

    fn visit_copied(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        self.visit(node)?;
        meter::attach(COPIED, node);
        Ok(())
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Result<(), String> {
        let name = &call.func_name;
        let exists_on = |target: Option<Expr>| {
            let target = target.map(|expr| Box::new(IdedExpr { id: 0, expr }));
            is_declared(Expr::Call(CallExpr { func_name: name.clone(), target, args: Vec::new() }))
        };
        let exists = match call.target.as_deref_mut() {
            None => !name.starts_with(char::is_alphabetic) || exists_on(None),
            // Such as `optional.of`.
            Some(IdedExpr { expr: Expr::Ident(space), .. })
                if !self.is_variable(space) && exists_on(Some(Expr::Ident(space.clone()))) =>
            {
                true
            }
            Some(target) => {
                self.visit(target)?;
                exists_on(Some(Expr::Literal(LiteralValue::Null)))
            }
        };
        if !exists || UNBOUNDED.contains(&name.as_str()) {
            return Err(format!("there is no function {name}"));
        }
        call.args.iter_mut().try_for_each(|arg| self.visit(arg))
    }

    fn is_variable(&self, name: &str) -> bool {
        VARIABLES.contains(&name) || self.bound.iter().any(|bound| bound == name)
    }
}

/// What touches it gets no meter: the interpreter knows a macro by its shape, and is quadratic without.
fn is_accumulator(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Ident(name) if name == "@result")
}

/// The library tells what it has declared only by how an evaluation fails.
fn is_declared(expr: Expr) -> bool {
    let (probe, context) = (IdedExpr { id: 0, expr }, Context::with_env(ENV.clone()));
    !matches!(Value::resolve_val(&probe, &context), Err(ExecutionError::UndeclaredReference(_)))
}
