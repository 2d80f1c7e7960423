//! Checks that text is one constant HCL expression, as `-var` takes it.

use hcl_edit::expr::Expression;
use hcl_edit::template::ForDirective;
use hcl_edit::visit::{self, Visit};

/// The parentheses allow newlines and comments anywhere, as `-var` does.
pub fn enclose(text: &str) -> Result<String, &'static str> {
    let enclosed = format!("(\n{text}\n)");
    // The parser's message would quote the text.
    let Ok(expression @ Expression::Parenthesis(_)) = hcl_edit::parser::parse_expr(&enclosed) else {
        return Err(r#"is not one HCL expression, such as ["a", "b"] or { a = 1 }"#);
    };
    // The CLI refuses these too, but prints the line.
    let mut names = Names(false);
    names.visit_expr(&expression);
    if names.0 { Err("refers to a variable or a function: strings need double quotes") } else { Ok(enclosed) }
}

struct Names(bool);

// A `for` brings names of its own, so those are left to the CLI.
impl Visit for Names {
    fn visit_expr(&mut self, node: &Expression) {
        match node {
            Expression::Variable(_) | Expression::FuncCall(_) => self.0 = true,
            Expression::ForExpr(_) => {}
            _ => visit::visit_expr(self, node),
        }
    }

    fn visit_for_directive(&mut self, _: &ForDirective) {}
}
