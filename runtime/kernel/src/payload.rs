//! The arguments or the result of a call, in transit from one store to another.

use crate::handles::{Callback, Emit, Parallel, Serial, Waterfall};
use crate::{Blob, Charge, Context, Error, State};
use std::sync::Arc;
use wasmtime::component::{ResourceAny, ResourceType, Val};
use wasmtime::{Result, StoreContextMut, bail};

type Store<'a, 'b> = &'a mut StoreContextMut<'b, State>;

macro_rules! handles {
    ($($kind:ident),+) => {
        #[derive(Clone)]
        pub(crate) enum Handle {
            $($kind($kind)),+
        }

        impl Handle {
            /// Moves an owned resource out of the store's table, and copies a borrowed one.
            pub fn take(resource: ResourceAny, store: Store) -> Result<Self> {
                $(if resource.ty() == ResourceType::host::<$kind>() {
                    let resource = resource.try_into_resource::<$kind>(&mut *store)?;
                    let table = &mut store.data_mut().table;
                    let handle = if resource.owned() { table.delete(resource)? } else { table.get(&resource)?.clone() };
                    return Ok(Self::$kind(handle));
                })+
                bail!("it passed a resource that can't cross between plugins")
            }

            fn put(self, store: Store) -> Result<ResourceAny> {
                match self {
                    $(Self::$kind(handle) => store.data_mut().table.push(handle)?.try_into_resource_any(store)),+
                }
            }
        }
    };
}

handles!(Context, Callback, Blob, Emit, Parallel, Serial, Waterfall);

#[derive(Clone)]
pub(crate) struct PassedHandle {
    pub handle: Handle,
    pub owned: bool,
}

/// A resource belongs to one store, so the resources are taken out of `values` and listed in `handles`, in the order
/// that they are visited.
#[derive(Clone)]
pub(crate) struct Payload {
    values: Vec<Val>,
    pub handles: Vec<PassedHandle>,
    /// Roughly the host memory that the values take.
    pub size: usize,
    /// The payload counts against its sender's host memory until it is delivered, even if the sender abandons the call.
    pub charge: Option<Arc<Charge>>,
}

/// Marks the place of a resource in `values`. No type that may cross between plugins lifts to an empty tuple.
const PLACEHOLDER: Val = Val::Tuple(Vec::new());

impl Payload {
    /// Builds the arguments of a call that the kernel makes: `handles` come first, then `values`.
    pub fn new(handles: Vec<PassedHandle>, values: impl IntoIterator<Item = Val>) -> Self {
        Self { values: handles.iter().map(|_| PLACEHOLDER).chain(values).collect(), handles, size: 0, charge: None }
    }

    /// Puts together what [`Payload::pack`] once made.
    pub fn restore(values: Vec<Val>, handles: Vec<PassedHandle>, size: usize) -> Self {
        Self { values, handles, size, charge: None }
    }

    pub fn values(&self) -> &[Val] {
        &self.values
    }

    pub fn ok(value: Option<Val>) -> Self {
        Self::new(Vec::new(), [Val::Result(Ok(value.map(Box::new)))])
    }

    pub fn pack(mut values: Vec<Val>, store: Store) -> Result<Self> {
        let (mut handles, mut size) = (Vec::new(), 0);
        for value in &mut values {
            visit(value, &mut |leaf| {
                size += size_of::<Val>();
                match leaf {
                    Val::String(text) => size += text.len(),
                    Val::Resource(resource) => {
                        handles.push(PassedHandle { owned: resource.owned(), handle: Handle::take(*resource, store)? });
                        *leaf = PLACEHOLDER;
                    }
                    _ => {}
                }
                Ok(())
            })?;
        }
        Ok(Self { values, handles, size, charge: None })
    }

    /// Puts the values into a store. Also returns the borrowed resources, which the caller must remove after the call.
    pub fn unpack(mut self, store: Store) -> Result<(Vec<Val>, Vec<ResourceAny>)> {
        let (mut handles, mut borrowed) = (self.handles.into_iter(), Vec::new());
        for value in &mut self.values {
            if handles.len() == 0 {
                break;
            }
            visit(value, &mut |leaf| {
                if let (Val::Tuple(_), true) = (&leaf, handles.len() > 0) {
                    let PassedHandle { handle, owned } = handles.next().expect("just checked");
                    let resource = handle.put(store)?;
                    borrowed.extend((!owned).then_some(resource));
                    *leaf = Val::Resource(resource);
                }
                Ok(())
            })?;
        }
        Ok((self.values, borrowed))
    }

    pub fn contexts(&mut self) -> impl Iterator<Item = &mut Context> {
        self.handles
            .iter_mut()
            .filter_map(|passed| if let Handle::Context(cx) = &mut passed.handle { Some(cx) } else { None })
    }

    /// The context of a call, which the rules for signatures make the first context in its arguments.
    pub fn context(&mut self) -> &mut Context {
        self.contexts().next().expect("signatures are checked at load")
    }

    /// Interprets the payload as the result of a call.
    pub fn result(&self) -> Result<Option<&Val>, Error> {
        match self.values.first() {
            Some(Val::Result(Ok(value))) => Ok(value.as_deref()),
            Some(Val::Result(Err(error))) => Err(match error.as_deref() {
                Some(Val::Record(fields)) if let [(_, Val::String(code)), (_, Val::String(message))] = &fields[..] => {
                    Error::new(code, message)
                }
                _ => Error::invalid("it returned an error of another type"),
            }),
            _ => Ok(None),
        }
    }
}

impl From<Error> for Payload {
    fn from(Error { code, message }: Error) -> Self {
        let fields = vec![("code".into(), Val::String(code)), ("message".into(), Val::String(message))];
        Self::new(Vec::new(), [Val::Result(Err(Some(Box::new(Val::Record(fields)))))])
    }
}

fn visit(value: &mut Val, leaf: &mut impl FnMut(&mut Val) -> Result<()>) -> Result<()> {
    match value {
        Val::Tuple(items) if items.is_empty() => leaf(value),
        Val::List(items) | Val::Tuple(items) => items.iter_mut().try_for_each(|item| visit(item, leaf)),
        Val::Record(fields) => fields.iter_mut().try_for_each(|(_, field)| visit(field, leaf)),
        Val::Variant(_, Some(inner)) | Val::Option(Some(inner)) | Val::Result(Ok(Some(inner)) | Err(Some(inner))) => {
            visit(inner, leaf)
        }
        _ => leaf(value),
    }
}
