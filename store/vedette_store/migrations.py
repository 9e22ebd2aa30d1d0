"""The history's tables. A migration's place in the list is the version that it starts from."""

MIGRATIONS = [
    """
    create table incidents (
        id text primary key, sequence integer not null, stored real not null, start text not null, class text not null,
        severity integer not null, alert text not null
    );
    create index incidents_by_start on incidents (start);
    create table evidence (
        incident text not null, digest blob not null, stored real not null, headers text not null, value blob not null,
        primary key (incident, digest)
    );
    create table labels (
        number integer primary key, incident text not null, verdict text, time real not null, unique (incident, time)
    );
    create view verdicts as select * from labels
        where number in (select max(number) from labels group by incident) and verdict is not null;
    create table bundles (id text primary key, stored real not null, packed blob not null);
    create table retrainings (
        time real not null, last_label integer not null, outcome text not null, bundle text,
        reason text not null, offers text not null
    );
    create table offsets (topic text not null, partition integer not null, next integer not null,
        primary key (topic, partition));
    """,
    # The triage page scans `listing`, which is narrow, and reads an alert only to show one incident.
    """
    create table listing (
        id text primary key, start text not null, end text not null, class text not null, severity integer not null,
        site text not null, sensors text not null, who text not null, whom text not null, reason text not null,
        file text, closed integer not null, allowed integer not null, notice integer not null, allowance text
    );
    create index listing_by_start on listing (start, id);
    create table addresses (address blob not null, incident text not null, primary key (address, incident))
        without rowid;
    create index addresses_by_incident on addresses (incident);
    create table allowances (
        id text primary key, holds integer not null, published integer not null, text text not null
    );
    create table sensors (site text not null, sensor text not null, heard real not null, primary key (site, sensor));
    create table channels (channel text primary key, bundle text);
    alter table retrainings add column steps text not null default '[]';
    delete from offsets where topic = 'vedette.models';
    """,
]
