"""A planted bed under a budget: three rows of plants and an optional pot."""

from django import forms
from django.contrib import messages
from django.http import HttpResponseBadRequest
from django.shortcuts import redirect, render
from recommender.host import (
    Refusal,
    Search,
    Slot,
    observed,
    recommend_packages,
    record_package_event,
)

from shop.models import PLANTS, POTS, Plant

ROWS = [("Back row", 2, 80, 999), ("Middle row", 3, 35, 79), ("Front row", 5, 0, 34)]
"""Each row's name, number of plants, and minimum and maximum height."""


class BudgetForm(forms.Form):
    budget = forms.DecimalField(min_value=0, max_digits=8, decimal_places=2)


class ChoiceForm(forms.Form):
    slate = forms.UUIDField()
    position = forms.IntegerField()


def build_slots():
    sold_out = [str(pk) for pk in Plant.objects.filter(in_stock=False).values_list("pk", flat=True)]
    rows = [
        Slot(
            PLANTS,
            Search(at_least={"height": min_height}, at_most={"height": max_height}),
            quantity,
            excluded_keys=sold_out,
            name=name,
        )
        for name, quantity, min_height, max_height in ROWS
    ]
    return [*rows, Slot(POTS, Search(), is_optional=True, name="Pot")]


def plan_bed(request):
    if request.method == "POST":
        return choose_bed(request)
    form = BudgetForm({"budget": 200} | request.GET.dict())
    context = {"form": form}
    if form.is_valid():
        slots = build_slots()
        result = recommend_packages(observed(request), slots, form.cleaned_data["budget"])
        beds = [(bed, list(zip(slots, bed.items, strict=True))) for bed in result.packages]
        context |= {"result": result, "beds": beds}
    return render(request, "shop/bed.html", context)


def choose_bed(request):
    form, visitor = ChoiceForm(request.POST), observed(request)
    if not (visitor and form.is_valid()):
        return HttpResponseBadRequest("Choose one of the beds on the page.")
    choice = form.cleaned_data
    try:
        record_package_event(visitor, choice["slate"], "book", choice["position"])
    except Refusal as error:
        return HttpResponseBadRequest(str(error), content_type="text/plain")
    messages.success(request, "Your choice is noted, and the next beds will follow it.")
    return redirect(request.get_full_path())
