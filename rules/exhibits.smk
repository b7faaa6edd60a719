"""A rule for each table and figure that oilkernel/exhibits/topics/ registers, at each of its horizons."""

for exhibit in list_exhibit_rules():

    rule:
        name: exhibit.name
        input: exhibit.input
        output: exhibit.output
        params: exhibit.call
        localrule: True
        run: execute(params, input, output)
