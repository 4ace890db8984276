//! The only services that the VM provides: the JDK's locale data, which is in a module of its own.

use super::Native::{self, Full};
use crate::error::{Result, unsupported};
use crate::memory::Ref;
use crate::stack::Registers;
use crate::vm::Vm;

pub fn service_loader(name: &str, _: &str) -> Option<Native> {
    Some(Full(match name {
        "loadInstalled" => |vm, args| {
            let loader = vm.new_object(vm.load("java/util/ServiceLoader")?)?;
            vm.set(loader, "service", args.get(0));
            Ok(loader.0)
        },
        "iterator" => providers,
        "load" | "stream" => |_, _| Err(unsupported("service loaders")),
        _ => return None,
    }))
}

fn providers(vm: &Vm, args: Registers) -> Result<u64> {
    let classes: &[&str] = match vm.mirrored(Ref(vm.get(args.object(0), "service"))).name {
        "sun/util/locale/provider/LocaleDataMetaInfo" => &[
            "sun/util/resources/cldr/provider/CLDRLocaleDataMetaInfo",
            "sun/util/resources/provider/NonBaseLocaleDataMetaInfo",
        ],
        "sun/util/resources/LocaleData$CommonResourceBundleProvider" => {
            &["sun/util/resources/provider/LocaleDataProvider"]
        }
        "sun/util/resources/LocaleData$SupplementaryResourceBundleProvider" => {
            &["sun/util/resources/provider/SupplementaryLocaleDataProvider"]
        }
        _ => return Err(unsupported("service loaders")),
    };
    let all = vm.array("[Ljava/lang/Object;", classes, |it| vm.construct(it, "()V", &[]))?;
    Ok(vm.construct("java/util/Arrays$ArrayItr", "([Ljava/lang/Object;)V", &[all])?.0)
}
