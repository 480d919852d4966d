"""Ids, sizes and default names are never data without a word."""

import numpy as np
import pytest

import sdopt

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(1, 9, (20, 2)).round(2) + 0.001
CODES = RANDOM.choice(np.arange(100, 999), 20, replace=False)


def table(header, row="{0},{1},{2}", codes=CODES):
    return header + "\n" + "".join(row.format(c, *x) + "\n" for c, x in zip(codes, X, strict=True))


@pytest.mark.parametrize(
    "name",
    [
        *("IDNumber", "ID number", "id_no", "customerid", "PATID", "idclient", "rownames", "X"),
        *("...1", "level_0", "Unnamed: 0.1", "Case No.", "CaseNumber", "serial", "S.No", "#"),
        *("Sample code number", "subject", "record_key", "orderno", "uuid", "Kundennummer"),
    ],
)
def test_an_id_under_any_usual_name(write, name):
    data = sdopt.read_table(write(table(f"{name},u,v")))
    assert data.ids == list(map(str, CODES)) and np.array_equal(data.X, X)


@pytest.mark.parametrize("mark", [",", " ", "'"])
def test_an_id_with_grouped_thousands(write, mark):
    data = sdopt.read_table(write(table("customerid\tu\tv", "{0}" + mark + "001\t{1}\t{2}")))
    assert np.array_equal(data.X, X)


def test_such_an_id_stays_as_typed_wherever_it_stands(write):
    data = sdopt.read_table(write(table("u,v,accountid", "{1},{2},00{0}")))
    assert data.ids[0] == f"00{CODES[0]}" and np.array_equal(data.X, X)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (table("ticket,u,v"), "ticket"),
        (table("u,v,zz", "{1},{2},{0}.0"), "zz"),
        (table("u,count,v", "{1},{0},{2}", RANDOM.permutation(20)), "count"),
        (table(""), "column 1"),
        (table("X,Y,Z", codes=np.sort(CODES)), "X"),
        (table("ticket,u,v", codes=[*(CODES[1:] + 10**6), CODES[1] + 10**6]), "ticket"),
        (table("Subject,u,v", codes=np.repeat(CODES[:5], 4)), "Subject"),
        (table("bag,ticket,u", "b{0},{0},{1}", np.repeat(CODES[:10], 2)), "ticket"),
    ],
    ids=range(8),
)
def test_a_doubt_draws_a_warning_that_names_the_option(write, content, name):
    with pytest.warns(UserWarning, match=f"'{name}' is used as a feature.*--id or --ignore"):
        width = sdopt.read_table(write(content)).X.shape[1]
    assert sdopt.read_table(write(content), id="none").X.shape[1] == width


@pytest.mark.parametrize(
    "content",
    [
        table("income,u,v"),
        table("X,Y,Z"),
        table("X,u,v", "{0}.5,{1},{2}"),
        table("pyramid,u,v", "{0}.5,{1},{2}"),
        table("uric acid,u,v", codes=CODES % 7),
        table("el-salvador-aid,u,v", codes=CODES % 2),
        table("number of rooms,u,v", codes=CODES % 5),
    ],
    ids=range(7),
)
def test_measurements_stay_features(write, content):
    assert sdopt.read_table(write(content)).X.shape == (20, 3)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"u" "v"', '"{0}" {1} {2}'),
        ("u\tv", "{0}\t{1}\t{2}"),
        ('"u","v"', '"{0}",{1},{2}'),
    ],
)
def test_a_header_as_r_writes_it(write, header, row):
    data = sdopt.read_table(write(table(header, row)))
    assert (data.ids, data.feature_names) == (list(map(str, CODES)), ["u", "v"])
    assert np.array_equal(data.X, X)


def test_r_writes_row_names_before_an_id_column_too(write):
    data = sdopt.read_table(write(table('"id" "u" "v"', '"r{0}" {0} {1} {2}')))
    assert data.ids[0] == str(CODES[0]) and np.array_equal(data.X, X)


@pytest.mark.parametrize(
    "content", ["id,u\n1,2.5,yes\n2,3.5,no\n", "u,v\n7,5,3\n2,5,4\n4,25,1\n"], ids=range(2)
)
def test_other_short_headers_are_refused(write, content):
    with pytest.raises(ValueError, match="more cells"):
        sdopt.read_table(write(content))


@pytest.mark.parametrize(
    ("first", "row", "width"),
    [
        ("20 2", "{1} {2}", 2),
        ("2 20", "{1} {2}", 2),
        ("20,2,3", "{1},{2}", 2),
        ("20 4", "{1} {2} {1} {2}", 4),
        ("0,1", "{1},{2}", 2),
        ("1,2", "{1},{2}", 2),
        ("1;2;3", "{1};{2};{1}", 3),
        (",0,1", "{0},{1},{2}", 2),
        ("0,1,kind", "{1},{2},a{0}", 2),
        ("0", "{1}", 1),
    ],
)
def test_a_line_of_sizes_or_of_numbered_names_is_no_point(write, first, row, width):
    data = sdopt.read_table(write(table(first, row)))
    assert np.array_equal(data.X, np.tile(X, 2)[:, :width])


def test_a_line_of_sizes_need_not_count_the_ids(write):
    with pytest.warns(UserWarning, match="column 1 as the id"):
        assert np.array_equal(sdopt.read_table(write(table("20 2", "w{0} {1} {2}"))).X, X)


def test_other_whole_numbers_above_fractions_draw_a_warning(write):
    path = write(table("400,410", "{1},{2}"))
    with pytest.warns(UserWarning, match="--header"):
        assert len(sdopt.read_table(path).X) == 21
    assert len(sdopt.read_table(path, header=0).X) == 21


@pytest.mark.parametrize("classes", [2, 3, 9])
def test_a_first_column_of_categories_yields_to_a_last_that_is_as_likely(write, classes):
    rows = [f"{'MFI'[i % 3]},{u},{v},{i % classes}\n" for i, (u, v) in enumerate(X)]
    with pytest.warns(UserWarning, match="read column 4 as the label"):
        data = sdopt.read_table(write("".join(rows)))
    assert data.feature_names[:3] == ["f1=F", "f1=I", "f1=M"]
