//! Generates the C code for a world: the tables that `sdk/c/abi.c` works from, and a stub for each import and export.

use crate::shapes::{self, Shape};
use crate::world::{self, World};
use anyhow::Result;
use heck::ToSnakeCase;
use std::collections::HashMap;
use std::fmt::Write;
use wit_parser::abi::{AbiVariant, WasmSignature, WasmType};
use wit_parser::{Function, Int, InterfaceId, Mangling, Resolve, SizeAlign, Type, TypeOwner, WorldKey};

struct Generator<'a> {
    resolve: &'a Resolve,
    sizes: SizeAlign,
    shapes: HashMap<Type, String>,
    code: String,
    name_count: usize,
}

pub fn generate(world: &World) -> Result<String> {
    let resolve = &world.resolve;
    let mut generator =
        Generator { resolve, sizes: SizeAlign::default(), shapes: HashMap::new(), code: String::new(), name_count: 0 };
    generator.sizes.fill(resolve);
    let mut table = String::new();
    let directions = world.imports().map(|id| (id, false)).chain(world.exports().map(|id| (id, true)));
    let functions =
        directions.flat_map(|(id, out)| resolve.interfaces[id].functions.values().map(move |it| (id, it, out)));
    for (index, (id, function, is_export)) in functions.enumerate() {
        writeln!(table, "  {},", generator.function(index, id, function, is_export)?)?;
    }
    Ok(format!(
        "#include \"internal.h\"\n\n{}\nconst dsh__function dsh__functions[] = {{\n{table}  {{0}},\n}};\n",
        generator.code
    ))
}

fn c_type(ty: &WasmType) -> &'static str {
    match ty {
        WasmType::I32 | WasmType::Pointer | WasmType::Length => "uint32_t",
        WasmType::I64 | WasmType::PointerOrI64 => "uint64_t",
        WasmType::F32 => "float",
        WasmType::F64 => "double",
    }
}

/// The member of `dsh__flat` that holds a value of this type.
fn flat_member(ty: &WasmType) -> &'static str {
    match c_type(ty) {
        "uint32_t" => "u32",
        "uint64_t" => "u64",
        "float" => "f32",
        _ => "f64",
    }
}

fn join_or(parts: impl Iterator<Item = String>, if_empty: &str) -> String {
    Some(Vec::from_iter(parts).join(", ")).filter(|list| !list.is_empty()).unwrap_or(if_empty.into())
}

impl Generator<'_> {
    fn unique_name(&mut self, stem: &str) -> String {
        self.name_count += 1;
        format!("dsh__{stem}{}", self.name_count)
    }

    fn function(&mut self, index: usize, id: InterfaceId, function: &Function, is_export: bool) -> Result<String> {
        let (resolve, is_async) = (self.resolve, function.kind.is_async());
        let (full, short) = (world::full_name(resolve, id), world::short_name(resolve, id));
        let stub = if is_export {
            self.export(index, &format!("{full}#{}", function.name), function)?;
            let (module, name, signature) =
                function.task_return_import(resolve, Some(&WorldKey::Interface(id)), Mangling::Legacy);
            self.import(&module, &name, &signature)?
        } else if is_async {
            let signature = resolve.wasm_signature(AbiVariant::GuestImportAsync, function);
            self.import(&full, &format!("[async-lower]{}", function.name), &signature)?
        } else {
            self.import(&full, &function.name, &resolve.wasm_signature(AbiVariant::GuestImport, function))?
        };
        let parameters = self.record("TUPLE", function.params.iter().map(|it| (it.name.clone(), it.ty)).collect())?;
        let result = function.result.map_or(Ok("NULL".into()), |ty| self.shape(ty))?;
        let can_fail = function.result != shapes::ok_type(resolve, function);
        // `[method]response.read` is `response.read`, and `[constructor]blob` is `blob`.
        let name = function.name.rsplit(']').next().unwrap_or_default().replace('-', "_");
        let (role, cx) =
            (world::role(resolve, id), shapes::context_index(resolve, function).map_or(-1, |index| index as i32));
        Ok(format!(
            "{{{short:?}, {name:?}, {role:?}, {parameters}, {result}, {stub}, {cx}, {is_export}, {is_async}, {can_fail}}}"
        ))
    }

    /// Declares a core import, and returns the name of a `dsh__stub` that calls it.
    fn import(&mut self, module: &str, name: &str, signature: &WasmSignature) -> Result<String> {
        let (raw, stub, result) = (self.unique_name("import"), self.unique_name("stub"), signature.results.first());
        let types = join_or(signature.params.iter().map(|ty| c_type(ty).into()), "void");
        let arguments =
            join_or(signature.params.iter().enumerate().map(|(at, ty)| format!("in[{at}].{}", flat_member(ty))), "");
        let (returned, keep) = (
            result.map_or("void", c_type),
            result.map(|ty| format!("out->{} = ", flat_member(ty))).unwrap_or_default(),
        );
        writeln!(
            self.code,
            "__attribute__((import_module({module:?}), import_name({name:?}))) {returned} {raw}({types});"
        )?;
        writeln!(
            self.code,
            "static void {stub}(const dsh__flat *in, dsh__flat *out) {{ (void)in; (void)out; {keep}{raw}({arguments}); }}"
        )?;
        Ok(stub)
    }

    fn export(&mut self, index: usize, name: &str, function: &Function) -> Result<()> {
        let flat = self.resolve.wasm_signature(AbiVariant::GuestExportAsync, function).params;
        let parameters = join_or(flat.iter().enumerate().map(|(at, ty)| format!("{} p{at}", c_type(ty))), "void");
        let stores = String::from_iter(
            flat.iter().enumerate().map(|(at, ty)| format!("in[{at}].{} = p{at}; ", flat_member(ty))),
        );
        let (entry, callback) = (self.unique_name("export"), self.unique_name("callback"));
        Ok(writeln!(
            self.code,
            "__attribute__((export_name(\"[async-lift]{name}\"))) uint32_t {entry}({parameters}) {{\n  \
             dsh__flat in[DSH__MAX_FLAT] = {{0}}; {stores}return dsh__enter(&dsh__functions[{index}], in);\n}}\n\
             __attribute__((export_name(\"[callback][async-lift]{name}\"))) \
             uint32_t {callback}(uint32_t event, uint32_t subtask, uint32_t state) {{ return dsh__resume(event, subtask, state); }}"
        )?)
    }

    /// Defines the `dsh__shape` of a type once, and returns a C expression for its address.
    fn shape(&mut self, ty: Type) -> Result<String> {
        if let Some(known) = self.shapes.get(&ty) {
            return Ok(known.clone());
        }
        let layout = (self.sizes.size(&ty).size_wasm32(), self.sizes.align(&ty).align_wasm32());
        let bare = |names: Vec<String>| names.into_iter().map(|name| (name, None)).collect::<Vec<_>>();
        let address = match shapes::shape(self.resolve, ty)? {
            Shape::Scalar(name) => {
                let kind = match name.as_str() {
                    "s8" | "s16" | "s32" | "s64" => "SIGNED".into(),
                    "u8" | "u16" | "u32" | "u64" => "UNSIGNED".into(),
                    "f32" | "f64" => "FLOAT".into(),
                    other => other.to_uppercase(),
                };
                self.define(&kind, layout, Vec::new(), "NULL")?
            }
            Shape::Bytes => self.define("STRING", layout, Vec::new(), "NULL")?,
            Shape::List(item) => self.define("LIST", layout, vec![(String::new(), Some(item), 0)], "NULL")?,
            Shape::Tuple(items) => self.record("TUPLE", items.into_iter().map(|ty| (String::new(), ty)).collect())?,
            Shape::Record(fields) => self.record("RECORD", fields)?,
            Shape::Option(inner) => {
                self.variant("OPTION", layout, vec![("none".into(), None), ("some".into(), Some(inner))])?
            }
            Shape::Variant(cases) => self.variant("VARIANT", layout, cases)?,
            Shape::Enum(names) => self.variant("VARIANT", layout, bare(names))?,
            Shape::Flags(names) => {
                self.define("FLAGS", layout, names.into_iter().map(|name| (name, None, 0)).collect(), "NULL")?
            }
            Shape::Handle { resource, is_owned } => {
                let definition = &self.resolve.types[resource];
                let TypeOwner::Interface(owner) = definition.owner else {
                    anyhow::bail!("a resource lies in an interface")
                };
                let name = format!("[resource-drop]{}", definition.name.as_deref().unwrap_or_default());
                let signature = WasmSignature {
                    params: vec![WasmType::I32],
                    results: vec![],
                    indirect_params: false,
                    retptr: false,
                };
                let drop = self.import(&world::full_name(self.resolve, owner), &name, &signature)?;
                self.define(if is_owned { "OWN" } else { "BORROW" }, layout, Vec::new(), &drop)?
            }
        };
        self.shapes.insert(ty, address.clone());
        Ok(address)
    }

    fn record(&mut self, kind: &str, fields: Vec<(String, Type)>) -> Result<String> {
        let types = || fields.iter().map(|(_, ty)| ty);
        let (whole, offsets) = (self.sizes.record(types()), self.sizes.field_offsets(types()));
        let members =
            fields.iter().zip(offsets).map(|((name, ty), (at, _))| (name.to_snake_case(), Some(*ty), at.size_wasm32()));
        self.define(kind, (whole.size.size_wasm32(), whole.align.align_wasm32()), members.collect(), "NULL")
    }

    fn variant(&mut self, kind: &str, layout: (usize, usize), cases: Vec<(String, Option<Type>)>) -> Result<String> {
        let tag = if cases.len() <= 256 { Int::U8 } else { Int::U16 };
        let at = self.sizes.payload_offset(tag, cases.iter().map(|(_, ty)| ty.as_ref())).size_wasm32();
        self.define(kind, layout, cases.into_iter().map(|(name, ty)| (name, ty, at)).collect(), "NULL")
    }

    fn define(
        &mut self,
        kind: &str,
        (size, align): (usize, usize),
        members: Vec<(String, Option<Type>, usize)>,
        drop: &str,
    ) -> Result<String> {
        let count = members.len();
        let mut list = String::new();
        for (name, ty, offset) in members {
            write!(list, "{{{name:?}, {}, {offset}}}, ", ty.map_or(Ok("NULL".into()), |ty| self.shape(ty))?)?;
        }
        let (name, members) = (
            self.unique_name("shape"),
            if count == 0 { "NULL".into() } else { format!("(const dsh__member[]){{{list}}}") },
        );
        writeln!(
            self.code,
            "static const dsh__shape {name} = {{DSH__{kind}, {size}, {align}, {count}, {members}, {drop}}};"
        )?;
        Ok(format!("&{name}"))
    }
}
