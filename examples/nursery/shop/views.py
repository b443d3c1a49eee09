from django.shortcuts import get_object_or_404, render
from recommender.host import ranked

from shop.models import Plant, Pot


def show_home(request):
    return render(request, "shop/home.html", {"plants": Plant.objects.filter(in_stock=True)})


def show_plant(request, key):
    item = get_object_or_404(Plant, pk=key)
    pots = ranked(request, Pot.objects.filter(width__gte=item.height / 4), size=8)
    return render(request, "shop/item.html", {"item": item, "pots": pots})


def show_pot(request, key):
    return render(request, "shop/item.html", {"item": get_object_or_404(Pot, pk=key)})
