//! Says which requests are touched by each thing that a gateway's configuration leaves in doubt.

use crate::model::text::{listed, percent, plural, quoted};
use crate::model::{Message, Micros, Result};
use crate::trace::Workload;
use crate::trace::extras::WantedRouter;

const MOST_NAMED: usize = 20;

#[derive(Clone, Default)]
struct Touched {
    requests: u64,
    clients: u64,
    /// The time and the client of the earliest request.
    first: Option<(Micros, Vec<u8>)>,
}

pub fn warnings(workload: &Workload) -> Result<Vec<Message>> {
    let mut warnings = Vec::new();
    for router in &workload.legend.wants().routers {
        let mut all: Vec<_> = router
            .router
            .doubts()
            .iter()
            .zip(touched(router, workload)?)
            .collect();
        all.sort_by_key(|(_, touched)| std::cmp::Reverse(touched.requests));
        let mut idle = Vec::new();
        let mut sentences = Vec::new();
        for (
            doubt,
            Touched {
                requests,
                clients,
                first,
            },
        ) in all
        {
            let Some((time, client)) = first else {
                if doubt.is_a_directive {
                    idle.push(doubt.place.name.as_str());
                }
                continue;
            };
            sentences.push(format!(
                "{}: {}. This touches {} ({}) of {}, the first from {} at {}",
                doubt.place,
                doubt.text,
                plural(requests, "request"),
                percent(requests, workload.facts.requests),
                plural(clients, "client"),
                quoted(client),
                workload.facts.clock().show(time)
            ));
        }
        if sentences.len() > MOST_NAMED {
            let more = plural(sentences.split_off(MOST_NAMED).len() as u64, "more line");
            sentences.push(format!(
                "{more} touch fewer requests; --decisions lists them all"
            ));
        }
        if !idle.is_empty() {
            let more = (idle.len() > MOST_NAMED).then_some("others");
            let places = listed(idle.into_iter().take(MOST_NAMED).chain(more));
            sentences.push(format!(
                "what is written at {places} could change a prediction, but touches no request of \
                 this trace"
            ));
        }
        warnings.extend(sentences.into_iter().map(Message::from));
    }
    Ok(warnings)
}

fn touched(router: &WantedRouter, workload: &Workload) -> Result<Vec<Touched>> {
    let legend = &workload.legend;
    let of_profile = |profile| {
        router
            .doubts_among(&legend.marks(profile))
            .map(|(doubt, _)| doubt)
            .collect()
    };
    let by_profile: Vec<Vec<usize>> = legend.profiles().map(of_profile).collect();
    let mut all = vec![Touched::default(); router.router.doubts().len()];
    workload.for_each_part(|part| {
        for client in part.keys() {
            let name = part.names.name(client);
            let mut met = Vec::new();
            for (place, &time) in part.places(client).zip(part.requests(client).times) {
                for &doubt in &by_profile[part.extras.profile(place) as usize] {
                    let touched = &mut all[doubt];
                    touched.requests += 1;
                    if !met.contains(&doubt) {
                        met.push(doubt);
                        touched.clients += 1;
                        touched.first = touched
                            .first
                            .take()
                            .into_iter()
                            .chain([(time, name.into())])
                            .min();
                    }
                }
            }
        }
        Ok(())
    })?;
    Ok(all)
}
