//! The ways in which a block can change a request's path after its limits have applied. They matter
//! for a log that has only the last path.

use crate::gateway::nginx::config::{
    Block, BlockLimits, Content, Instruction, Origin, Piece, Stop, Template,
};

pub fn origins_in(block: &Block) -> Vec<Origin> {
    let handling = &block.handling;
    let origin = |path_end: &str, keeps_the_request| Origin {
        limits: block.limits,
        path_end: path_end.into(),
        is_usual: false,
        keeps_the_request,
    };
    let redirect = |to: &Template| origin(to.plain_path().unwrap_or_default(), false);
    let mut origins = Vec::new();
    if let Some(try_files) = &handling.try_files {
        origins.push(Origin {
            is_usual: try_files.fallback.plain_path().is_some(),
            ..redirect(&try_files.fallback)
        });
        // A path that ends in a variable is taken to be `$uri`, which changes nothing.
        for (path, _) in &try_files.paths {
            if let Some(Piece::Text(end)) = path.0.last() {
                origins.push(origin(end, true));
            }
        }
    }
    origins.extend(handling.error_pages.iter().map(|page| redirect(&page.to)));
    if handling.content == Content::Files {
        origins.extend(handling.index.files.iter().map(redirect));
    }
    if rewrites_in_place(&block.script) {
        origins.push(origin("", true));
    }
    // A redirect from a block with no limits is as good as none.
    origins.retain(|origin| origin.keeps_the_request || origin.limits != BlockLimits::default());
    origins
}

fn rewrites_in_place(script: &[Instruction]) -> bool {
    script.iter().any(|instruction| match instruction {
        Instruction::Rewrite(rewrite) => matches!(rewrite.stop, Some(Stop::Stay) | None),
        Instruction::If(_, inner, _) => rewrites_in_place(inner),
        _ => false,
    })
}
