//! Finds the TypeScript-only syntax in a syntax tree and records the edits that remove it.

use crate::EraseError;
use crate::edits::Edits;
use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use oxc_syntax::scope::ScopeFlags;

pub struct Eraser<'a> {
    pub edits: Edits<'a>,
    pub error: Option<EraseError>,
}

impl Eraser<'_> {
    fn reject(&mut self, span: Span, message: &str) {
        self.error.get_or_insert(EraseError { message: message.into(), line: Some(self.edits.line_of(span.start)) });
    }

    fn remove(&mut self, span: Span) {
        self.edits.remove(span.start, span.end);
    }

    /// Replaces the modifiers before a class member's key with `kept`, the ones that JavaScript has too. The leading
    /// semicolon stops the member from continuing a field on the previous line.
    fn rewrite_modifiers(&mut self, member: Span, key: Span, kept: &[(bool, &str)]) {
        let kept = kept.iter().filter_map(|(is_there, word)| is_there.then_some(*word));
        self.edits.replace(member.start, key.start, String::from_iter([";"].into_iter().chain(kept)));
    }
}

impl<'a> Visit<'a> for Eraser<'_> {
    /// Puts a `__line` marker before each statement. The marker also stops a statement from continuing the previous one
    /// when the end of that one was erased.
    fn visit_statements(&mut self, statements: &oxc_allocator::Vec<'a, Statement<'a>>) {
        for statement in statements {
            let start = statement.span().start;
            self.edits.insert(start, format!("__line={};", self.edits.line_of(start)));
            self.visit_statement(statement);
        }
    }

    fn visit_statement(&mut self, statement: &Statement<'a>) {
        let span = statement.span();
        let body = match statement {
            Statement::WhileStatement(it) => it.body.span(),
            Statement::DoWhileStatement(it) => it.body.span(),
            Statement::ForStatement(it) => it.body.span(),
            Statement::ForInStatement(it) => it.body.span(),
            Statement::ForOfStatement(it) => it.body.span(),
            _ if statement.is_module_declaration() => {
                return self.reject(span, "there are no modules to import or export; use the globals, and `return`");
            }
            _ => return walk::walk_statement(self, statement),
        };
        self.edits.insert(body.start, format!("{{__loop({});", self.edits.line_of(span.start)));
        walk::walk_statement(self, statement);
        self.edits.insert(body.end, "}");
    }

    fn visit_declaration(&mut self, declaration: &Declaration<'a>) {
        let span = declaration.span();
        match declaration {
            Declaration::ClassDeclaration(class) if !class.declare => walk::walk_declaration(self, declaration),
            Declaration::TSEnumDeclaration(it) if !it.declare => {
                self.reject(span, "an enum can't be erased; use an object or a union of strings");
            }
            Declaration::TSNamespaceDeclaration(it) if !it.declare => {
                self.reject(span, "a namespace can't be erased; use an object");
            }
            Declaration::TSImportEqualsDeclaration(_) => self.reject(span, "there are no modules to import"),
            _ if declaration.is_typescript_syntax() => self.edits.replace(span.start, span.end, ";"),
            _ => walk::walk_declaration(self, declaration),
        }
    }

    fn visit_decorator(&mut self, decorator: &Decorator<'a>) {
        self.reject(decorator.span, "decorators are not supported; call the function yourself");
    }

    fn visit_ts_type_annotation(&mut self, it: &TSTypeAnnotation<'a>) {
        self.remove(it.span);
    }

    fn visit_ts_type_parameter_declaration(&mut self, it: &TSTypeParameterDeclaration<'a>) {
        self.remove(it.span);
    }

    fn visit_ts_type_parameter_instantiation(&mut self, it: &TSTypeParameterInstantiation<'a>) {
        self.remove(it.span);
    }

    fn visit_ts_as_expression(&mut self, it: &TSAsExpression<'a>) {
        self.visit_expression(&it.expression);
        self.edits.remove(it.expression.span().end, it.span.end);
    }

    fn visit_ts_satisfies_expression(&mut self, it: &TSSatisfiesExpression<'a>) {
        self.visit_expression(&it.expression);
        self.edits.remove(it.expression.span().end, it.span.end);
    }

    fn visit_ts_non_null_expression(&mut self, it: &TSNonNullExpression<'a>) {
        self.visit_expression(&it.expression);
        self.edits.remove(it.expression.span().end, it.span.end);
    }

    /// The expression is put in parentheses, because otherwise the body of `() => <T>{}` would become a block.
    fn visit_ts_type_assertion(&mut self, it: &TSTypeAssertion<'a>) {
        self.edits.insert(it.span.start, "(");
        self.edits.remove(it.span.start, it.expression.span().start);
        self.visit_expression(&it.expression);
        self.edits.insert(it.span.end, ")");
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        if let Some(annotation) = it.type_annotation.as_ref().filter(|_| it.definite) {
            self.edits.remove(it.id.span().end, annotation.span.start);
        }
        walk::walk_variable_declarator(self, it);
    }

    fn visit_formal_parameter(&mut self, it: &FormalParameter<'a>) {
        if it.accessibility.is_some() || it.readonly || it.r#override {
            self.reject(it.span, "a parameter property can't be erased; assign it in the constructor");
        }
        if it.optional {
            self.edits.remove(it.pattern.span().end, it.span.end);
        }
        walk::walk_formal_parameter(self, it);
    }

    fn visit_function(&mut self, it: &Function<'a>, flags: ScopeFlags) {
        if let Some(this) = &it.this_param {
            let first = it.params.items.first().map(|first| first.span);
            let next = first.or(it.params.rest.as_ref().map(|rest| rest.span));
            self.edits.remove(this.span.start, next.map_or(it.params.span.end - 1, |next| next.start));
        }
        walk::walk_function(self, it, flags);
    }

    /// No newline may follow `async` or `return`, or precede `=>`. So the parentheses around the parameters are widened
    /// to enclose the newlines of the erased types.
    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        if let Some(parameters) = &it.type_parameters {
            self.edits.insert(parameters.span.start, "(");
            self.edits.remove(parameters.span.start, it.params.span.start + 1);
        }
        walk::walk_arrow_function_expression(self, it);
        if let Some(returned) = &it.return_type {
            self.edits.replace(it.params.span.end - 1, returned.span.end, ")");
        }
    }

    fn visit_class(&mut self, it: &Class<'a>) {
        if let Some(id) = it.id.as_ref().filter(|_| it.r#abstract) {
            self.edits.replace(it.span.start, id.span.start, "class ");
        }
        walk::walk_class(self, it);
        if !it.implements.is_empty() {
            let heritage = it.heritage.as_ref().map(|heritage| heritage.span());
            let before =
                heritage.or(it.type_parameters.as_ref().map(|it| it.span)).or(it.id.as_ref().map(|id| id.span));
            self.edits.remove(before.map_or(it.span.start + "class".len() as u32, |it| it.end), it.body.span.start);
        }
    }

    fn visit_class_element(&mut self, element: &ClassElement<'a>) {
        let span = element.span();
        match element {
            ClassElement::PropertyDefinition(it) if it.declare => self.edits.replace(span.start, span.end, ";"),
            _ if element.is_typescript_syntax() => self.edits.replace(span.start, span.end, ";"),
            _ => walk::walk_class_element(self, element),
        }
    }

    fn visit_property_definition(&mut self, it: &PropertyDefinition<'a>) {
        let (key, bracket) = (it.key.span(), if it.computed { "]" } else { "" });
        self.visit_decorators(&it.decorators);
        self.rewrite_modifiers(it.span, key, &[(it.r#static, "static "), (it.computed, "[")]);
        self.visit_property_key(&it.key);
        match &it.value {
            Some(value) => {
                self.edits.replace(key.end, value.span().start, format!("{bracket}="));
                self.visit_expression(value);
            }
            None => self.edits.replace(key.end, it.span.end, format!("{bracket};")),
        }
    }

    fn visit_method_definition(&mut self, it: &MethodDefinition<'a>) {
        let key = it.key.span();
        let kept = [
            (it.r#static, "static "),
            (it.value.r#async, "async "),
            (it.value.generator, "*"),
            (it.kind == MethodDefinitionKind::Get, "get "),
            (it.kind == MethodDefinitionKind::Set, "set "),
            (it.computed, "["),
        ];
        self.visit_decorators(&it.decorators);
        self.rewrite_modifiers(it.span, key, &kept);
        self.visit_property_key(&it.key);
        self.edits.replace(key.end, it.value.params.span.start, if it.computed { "]" } else { "" });
        self.visit_function(&it.value, ScopeFlags::Function);
    }
}
